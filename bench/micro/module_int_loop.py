"""An int loop at module level: a checksum with a branch."""

total = 0
for i in range(18_000_000):
    if i % 3 == 0:
        total += i * 7
    else:
        total = (total + (i ^ 0x5BD1)) % 1_000_003
print(total)
