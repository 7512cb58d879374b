"""Emulate the eight-bit accumulator chip that drives a pattern loom."""

from enum import IntEnum

BOLTS = 80
WIDTH = 48


class Op(IntEnum):
    HALT = 0
    LOADI = 1
    LOAD = 2
    LOADX = 3
    STORE = 4
    STOREX = 5
    ADD = 6
    ANDI = 7
    SHIFT = 8
    SETX = 9
    NEXTX = 10
    DEC = 11
    JNZ = 12
    CALL = 13
    RET = 14
    LIFT = 15
    BEAT = 16


# Each thread is lifted or not according to itself and the two before it in the last row.
FIRMWARE = """
row:    SETX 0
        LOADI 0
        STORE 240
thread: CALL decide
        STOREX 128
        LIFT
        NEXTX 48
        JNZ thread
        BEAT
        DEC 242
        JNZ row
        HALT
decide: LOAD 240
        ADD 240
        STORE 240
        LOADX 128
        ADD 240
        ANDI 7
        STORE 240
        LOAD 241
        SHIFT 240
        ANDI 1
        RET
"""


def assemble(text):
    labels, instructions = {}, []
    for line in text.strip().splitlines():
        label, _, rest = line.rpartition(":")
        if label:
            labels[label] = 2 * len(instructions)
        instructions.append(rest.split())
    code = bytearray()
    for mnemonic, *operands in instructions:
        operand = operands[0] if operands else "0"
        code.append(Op[mnemonic])
        code.append(labels[operand] if operand in labels else int(operand))
    return code


class Controller:
    def __init__(self, firmware):
        self.memory = bytearray(256)
        self.memory[: len(firmware)] = firmware
        self.acc = self.index = self.pc = self.cycles = 0
        self.sp = 255
        self.zero = False
        self.shed = bytearray()
        self.fabric = []

    def load(self, value):
        self.acc = value & 0xFF
        self.zero = self.acc == 0

    def run(self):
        memory = self.memory
        while True:
            opcode, operand = memory[self.pc], memory[self.pc + 1]
            self.pc += 2
            self.cycles += 1
            match opcode:
                case Op.LOADI:
                    self.load(operand)
                case Op.LOAD:
                    self.load(memory[operand])
                case Op.LOADX:
                    self.load(memory[(operand + self.index) & 0xFF])
                case Op.STORE:
                    memory[operand] = self.acc
                case Op.STOREX:
                    memory[(operand + self.index) & 0xFF] = self.acc
                case Op.ADD:
                    self.load(self.acc + memory[operand])
                case Op.ANDI:
                    self.load(self.acc & operand)
                case Op.SHIFT:
                    self.load(self.acc >> memory[operand])
                case Op.SETX:
                    self.index = operand
                case Op.NEXTX:
                    self.index = (self.index + 1) & 0xFF
                    self.zero = self.index == operand
                case Op.DEC:
                    memory[operand] = (memory[operand] - 1) & 0xFF
                    self.zero = memory[operand] == 0
                case Op.JNZ:
                    if not self.zero:
                        self.pc = operand
                case Op.CALL:
                    memory[self.sp] = self.pc
                    self.sp -= 1
                    self.pc = operand
                case Op.RET:
                    self.sp += 1
                    self.pc = memory[self.sp]
                case Op.LIFT:
                    self.shed.append(self.acc)
                case Op.BEAT:
                    self.fabric.append(bytes(self.shed))
                    self.shed.clear()
                case Op.HALT:
                    return
                case _:
                    raise ValueError(f"bad opcode {opcode} at {self.pc - 2}")


def main():
    firmware = assemble(FIRMWARE)
    cycles = 0
    bolts = []
    for number in range(BOLTS):
        chip = Controller(firmware)
        card = (30 + 15 * number) % 256
        chip.memory[128 + number % 7] = 1
        chip.memory[241] = card
        chip.memory[242] = 80
        chip.run()
        cycles += chip.cycles
        bolts.append((len(set(chip.fabric)), card, chip.fabric))
    variety, card, fabric = max(bolts)
    print(f"{cycles} cycles; card {card} wove {variety} different rows of {WIDTH} threads")
    for row in fabric[-4:]:
        print("".join("#" if lifted else "." for lifted in row))


if __name__ == "__main__":
    main()
