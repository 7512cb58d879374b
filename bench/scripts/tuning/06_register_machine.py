"""Assembler and emulator for a 16-bit machine with eight registers and four-byte instructions."""

MNEMONICS = [
    *("halt", "li", "mov", "add", "sub", "mul", "addi", "xor", "shr", "shl"),
    *("load", "store", "cmp", "jmp", "jz", "jnz", "jlt", "call", "ret", "out"),
]

SOURCE = """
        li 7 6              ; rounds
again:  li 0 4096           ; clear the sieve
        li 1 24096
        li 2 0
clear:  store 2 0; addi 0 1; cmp 0 1; jlt 0 clear
        li 3 2; li 6 0      ; candidate, primes found
next:   mov 0 3; addi 0 4096; load 2 0
        li 4 0; cmp 2 4; jnz 0 skip
        addi 6 1; li 2 1
strike: add 0 3; cmp 0 1; jlt 0 mark; jmp 0 skip
mark:   store 2 0; jmp 0 strike
skip:   addi 3 1; li 4 20000; cmp 3 4; jlt 0 next
        out 6
        li 0 30000; li 1 30420  ; fill a buffer with noise
        mov 5 7; addi 5 77
fill:   call 0 noise; store 5 0; addi 0 1; cmp 0 1; jlt 0 fill
        li 0 30001          ; insertion sort
outer:  load 2 0; mov 3 0
inner:  li 4 30000; cmp 3 4; jz 0 place
        mov 4 3; addi 4 65535; load 5 4; cmp 2 5; jlt 0 shift; jmp 0 place
shift:  store 5 3; mov 3 4; jmp 0 inner
place:  store 2 3; addi 0 1; cmp 0 1; jlt 0 outer
        li 0 30000; li 6 0; li 4 31
sum:    load 2 0; mul 6 4; add 6 2; addi 0 1; cmp 0 1; jlt 0 sum
        out 6
        li 4 1; sub 7 4; li 4 0; cmp 7 4; jnz 0 again
        halt
noise:  mov 4 5; shl 4 7; xor 5 4; mov 4 5; shr 4 9; xor 5 4; mov 4 5; shl 4 8; xor 5 4
        ret
"""


def assemble(source):
    labels, instructions = {}, []
    for line in source.splitlines():
        if ":" in line:
            label, line = line.split(":")
            labels[label] = 4 * len(instructions)
        for part in line.split(";"):
            words = part.split()
            if words and words[0] in MNEMONICS:  # anything else is a comment
                instructions.append([*words, "0", "0"][:3])
    code = bytearray()
    for name, register, operand in instructions:
        value = labels[operand] if operand in labels else int(operand)
        code += bytes([MNEMONICS.index(name), int(register), value & 0xFF, value >> 8])
    return code


class Machine:
    def __init__(self, program):
        self.memory = bytearray(65536)
        self.memory[: len(program)] = program
        self.registers = [0] * 8
        self.pc = 0
        self.sp = 0xFFFE
        self.zero = False
        self.less = False
        self.cycles = 0
        self.running = True
        self.output = []

    def read_word(self, address):
        return self.memory[address] | (self.memory[address + 1] << 8)

    def push(self, value):
        self.sp -= 2
        self.memory[self.sp] = value & 0xFF
        self.memory[self.sp + 1] = value >> 8

    def pop(self):
        self.sp += 2
        return self.read_word(self.sp - 2)

    def step(self):
        opcode = self.memory[self.pc]
        a = self.memory[self.pc + 1]
        b = self.read_word(self.pc + 2)
        r = self.registers
        self.pc += 4
        self.cycles += 1
        match opcode:
            case 0:
                self.running = False
            case 1:
                r[a] = b
            case 2:
                r[a] = r[b]
            case 3:
                r[a] = (r[a] + r[b]) & 0xFFFF
            case 4:
                r[a] = (r[a] - r[b]) & 0xFFFF
            case 5:
                r[a] = (r[a] * r[b]) & 0xFFFF
                self.cycles += 3
            case 6:
                r[a] = (r[a] + b) & 0xFFFF
            case 7:
                r[a] ^= r[b]
            case 8:
                r[a] >>= b
            case 9:
                r[a] = (r[a] << b) & 0xFFFF
            case 10:
                r[a] = self.memory[r[b]]
                self.cycles += 1
            case 11:
                self.memory[r[b]] = r[a] & 0xFF
                self.cycles += 1
            case 12:
                self.zero = r[a] == r[b]
                self.less = r[a] < r[b]
            case 13:
                self.pc = b
            case 14:
                if self.zero:
                    self.pc = b
            case 15:
                if not self.zero:
                    self.pc = b
            case 16:
                if self.less:
                    self.pc = b
            case 17:
                self.push(self.pc)
                self.pc = b
            case 18:
                self.pc = self.pop()
            case 19:
                self.output.append(r[a])
            case _:
                raise RuntimeError(f"bad opcode {opcode} at {self.pc - 4:#06x}")

    def run(self):
        while self.running:
            self.step()


def main():
    program = assemble(SOURCE)
    machine = Machine(program)
    machine.run()
    print(f"{len(program)} bytes of code ran for {machine.cycles} cycles")
    print("output:", machine.output)
    print("registers:", " ".join(f"{value:04x}" for value in machine.registers))
    print("buffer:", machine.memory[30000:30420:20].hex(" "))


if __name__ == "__main__":
    main()
