"""A virtual machine in the manner of Forth: one-byte opcodes, a data stack and a return stack."""

LIT, ADD, SUB, MUL, MOD, AND, SHR, LESS, EQUAL, DUP, DROP, SWAP, OVER = range(13)
FETCH, STORE, JUMP, JUMP_IF_ZERO, CALL, RETURN, DO, LOOP, INDEX, PRINT, STOP = range(13, 24)

PRIMITIVES = {
    "+": ADD,
    "-": SUB,
    "*": MUL,
    "mod": MOD,
    "and": AND,
    "rshift": SHR,
    "<": LESS,
    "=": EQUAL,
    "dup": DUP,
    "drop": DROP,
    "swap": SWAP,
    "over": OVER,
    "c@": FETCH,
    "c!": STORE,
    "i": INDEX,
    ".": PRINT,
    ";": RETURN,
}

PROGRAM = """
: gcd  begin dup while swap over mod repeat drop ;
: totient  0 over 1 do over i gcd 1 = + loop swap drop ;
: totients  0 540 2 do i totient + loop . ;

: fib  1 over < if dup 1 - fib swap 2 - fib + then ;

: cell  8000 + c@ ;
: neighbours  dup 1 - cell 4 * over cell 2 * + swap 1 + cell + ;
: generation
    255 1 do 110 i neighbours rshift 1 and i 9000 + c! loop
    255 1 do i 9000 + c@ i 8000 + c! loop ;
: automaton  1 8254 c!  480 0 do generation loop  0 256 0 do i cell + loop . ;

: main  totients  25 fib .  automaton ;
"""


def compile_forth(source):
    code = bytearray([CALL, 0, 0, STOP])
    dictionary = {}
    marks = []

    def emit(opcode, operand=0):
        code.extend((opcode, operand >> 8, operand & 255))
        return len(code) - 2

    def patch(at, target):
        code[at : at + 2] = target.to_bytes(2, "big")

    words = iter(source.split())
    for word in words:
        if word == ":":
            dictionary[next(words)] = len(code)
        elif word in PRIMITIVES:
            code.append(PRIMITIVES[word])
        elif word in dictionary:
            emit(CALL, dictionary[word])
        elif word in ("if", "while"):
            marks.append(emit(JUMP_IF_ZERO))
        elif word == "then":
            patch(marks.pop(), len(code))
        elif word == "begin":
            marks.append(len(code))
        elif word == "repeat":
            leave = marks.pop()
            emit(JUMP, marks.pop())
            patch(leave, len(code))
        elif word == "do":
            code.append(DO)
            marks.append(len(code))
        elif word == "loop":
            emit(LOOP, marks.pop())
        else:
            emit(LIT, int(word))
    patch(1, dictionary["main"])
    return code


def execute(code):
    ram = code + bytearray(16384 - len(code))
    stack, returns, loops = [], [], []
    ip = steps = 0
    while True:
        op = ram[ip]
        ip += 1
        steps += 1
        if op == LIT:
            stack.append(ram[ip] * 256 + ram[ip + 1])
            ip += 2
        elif op <= EQUAL:
            b = stack.pop()
            if op == ADD:
                stack[-1] += b
            elif op == SUB:
                stack[-1] -= b
            elif op == MUL:
                stack[-1] *= b
            elif op == MOD:
                stack[-1] %= b
            elif op == AND:
                stack[-1] &= b
            elif op == SHR:
                stack[-1] >>= b
            elif op == LESS:
                stack[-1] = int(stack[-1] < b)
            else:
                stack[-1] = int(stack[-1] == b)
        elif op == DUP:
            stack.append(stack[-1])
        elif op == DROP:
            stack.pop()
        elif op == SWAP:
            stack[-1], stack[-2] = stack[-2], stack[-1]
        elif op == OVER:
            stack.append(stack[-2])
        elif op == FETCH:
            stack.append(ram[stack.pop()])
        elif op == STORE:
            address = stack.pop()
            ram[address] = stack.pop() & 255
        elif op == JUMP:
            ip = ram[ip] * 256 + ram[ip + 1]
        elif op == JUMP_IF_ZERO:
            ip = ip + 2 if stack.pop() else ram[ip] * 256 + ram[ip + 1]
        elif op == CALL:
            returns.append(ip + 2)
            ip = ram[ip] * 256 + ram[ip + 1]
        elif op == RETURN:
            ip = returns.pop()
        elif op == DO:
            loops.append([stack.pop(), stack.pop()])
        elif op == LOOP:
            counter = loops[-1]
            counter[0] += 1
            if counter[0] < counter[1]:
                ip = ram[ip] * 256 + ram[ip + 1]
            else:
                loops.pop()
                ip += 2
        elif op == INDEX:
            stack.append(loops[-1][0])
        elif op == PRINT:
            print(stack.pop())
        elif op == STOP:
            return steps, ram
        else:
            raise ValueError(f"illegal instruction {op} at {ip - 1}")


steps, ram = execute(compile_forth(PROGRAM))
print("".join(".#"[cell] for cell in ram[8180:8256]))
print(steps, "instructions")
