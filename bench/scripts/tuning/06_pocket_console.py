"""Emulate a CHIP-8 style pocket console running a bouncing-sprite demo with a score."""

import random
import zlib

FRAMES = 10000
CYCLES_PER_FRAME = 400
COLUMNS, ROWS = 64, 32

CARTRIDGE = """
6005 6103 6201 6301 6400  # 200: x, y, dx, dy, score
A280 D014                 # 20A: draw the ball
3F00 7401                 # 20E: score a point on a hit
2240                      # 212: stir the table
A280 D014                 # 214: rub the ball out
8024 8134                 # 218: move
403C 62FF 4000 6201       # 21C: side walls
411C 63FF 4100 6301       # 224: floor and ceiling
C53F C61F A284 D561       # 22C: toggle a star
A2A0 F433                 # 234: the score in decimal
F707 4700 F415            # 238: rewind the timer
120A                      # 23E: and again
6800 6900                 # 240: counter, sum
A300 F81E FA65            # 244: fetch an entry
89A4 8B90 8B06 89B3       # 24A: fold it into the sum
8A90 8A45 FA55            # 252: and store it back
7801 3818 1244            # 258: next entry
00EE                      # 25E
"""
SPRITES = bytes([0x60, 0xF0, 0xF0, 0x60, 0x80])


class Console:
    def __init__(self, listing, seed):
        code = bytes.fromhex(" ".join(line.partition("#")[0] for line in listing.splitlines()))
        self.memory = bytearray(4096)
        self.memory[0x200 : 0x200 + len(code)] = code
        self.memory[0x280 : 0x280 + len(SPRITES)] = SPRITES
        self.screen = bytearray(COLUMNS * ROWS)
        self.v = bytearray(16)
        self.pc = 0x200
        self.index = 0
        self.timer = 0
        self.returns = []
        self.rng = random.Random(seed)

    def step(self):
        opcode = self.memory[self.pc] << 8 | self.memory[self.pc + 1]
        self.pc += 2
        x, y = opcode >> 8 & 0xF, opcode >> 4 & 0xF
        byte, address = opcode & 0xFF, opcode & 0xFFF
        match opcode >> 12:
            case 0x0 if byte == 0xE0:
                self.screen = bytearray(COLUMNS * ROWS)
            case 0x0 if byte == 0xEE:
                self.pc = self.returns.pop()
            case 0x1:
                self.pc = address
            case 0x2:
                self.returns.append(self.pc)
                self.pc = address
            case 0x3:
                if self.v[x] == byte:
                    self.pc += 2
            case 0x4:
                if self.v[x] != byte:
                    self.pc += 2
            case 0x6:
                self.v[x] = byte
            case 0x7:
                self.v[x] = (self.v[x] + byte) & 0xFF
            case 0x8:
                self.arithmetic(opcode & 0xF, x, y)
            case 0xA:
                self.index = address
            case 0xC:
                self.v[x] = self.rng.getrandbits(8) & byte
            case 0xD:
                self.draw(self.v[x], self.v[y], opcode & 0xF)
            case 0xF:
                self.system(byte, x)
            case _:
                raise ValueError(f"bad opcode {opcode:04X} at {self.pc - 2:03X}")

    def arithmetic(self, operation, x, y):
        a, b = self.v[x], self.v[y]
        if operation == 0:
            result = b
        elif operation == 1:
            result = a | b
        elif operation == 2:
            result = a & b
        elif operation == 3:
            result = a ^ b
        elif operation == 4:
            result = a + b
            self.v[15] = result > 0xFF
        elif operation == 5:
            result = a - b
            self.v[15] = result >= 0
        elif operation == 6:
            result = a >> 1
            self.v[15] = a & 1
        else:
            raise ValueError(f"bad arithmetic operation {operation:X}")
        self.v[x] = result & 0xFF

    def system(self, operation, x):
        match operation:
            case 0x07:
                self.v[x] = self.timer
            case 0x15:
                self.timer = self.v[x]
            case 0x1E:
                self.index = (self.index + self.v[x]) & 0xFFF
            case 0x33:
                value = self.v[x]
                self.memory[self.index : self.index + 3] = (
                    value // 100,
                    value // 10 % 10,
                    value % 10,
                )
            case 0x55:  # This model moves one register at a time.
                self.memory[self.index] = self.v[x]
            case 0x65:
                self.v[x] = self.memory[self.index]
            case _:
                raise ValueError(f"bad system operation {operation:02X}")

    def draw(self, left, top, height):
        self.v[15] = 0
        for row in range(height):
            bits = self.memory[self.index + row]
            for column in range(8):
                if bits & (0x80 >> column):
                    pixel = (top + row) % ROWS * COLUMNS + (left + column) % COLUMNS
                    self.v[15] |= self.screen[pixel]
                    self.screen[pixel] ^= 1

    def run_frame(self):
        for _ in range(CYCLES_PER_FRAME):
            self.step()
        if self.timer:
            self.timer -= 1


def main():
    console = Console(CARTRIDGE, seed=77)
    video = 0
    for _ in range(FRAMES):
        console.run_frame()
        video = zlib.crc32(console.screen, video)
    score = "".join(map(str, console.memory[0x2A0:0x2A3]))
    print(f"score {score}, {sum(console.screen)} pixels lit, video {video:08x}")
    print("registers", console.v.hex(" "))


if __name__ == "__main__":
    main()
