// The kernel of a Stream, in AVX2 or AVX-512. It is laid out like a call: its operands and outputs
// are words at the top of the stack, and it keeps only the registers that C would.
#include <algorithm>
#include <bit>
#include <unordered_map>

#include "jit/ir/kernel.h"
#include "jit/x64/emitter.h"

namespace ktjit::x64 {
namespace {

using ir::Cond;
using ir::Kernel;
using ir::Width;
using Kind = Kernel::Carried::Kind;

constexpr Gpq kDone = rax;
constexpr Gpq kLastStart = rcx;
constexpr Gpq kPointers[] = {rdx, rsi, rdi, r8, r9, r10};
constexpr int kScratch = 15;

// An instruction for lanes of two, four and eight bytes.
using BySize = std::array<Inst::Id, 3>;

Mem word(int64_t index) { return qword_ptr(rsp, 8 * static_cast<int>(index)); }

class KernelEmitter {
 public:
  KernelEmitter(Assembly& assembly, Allocator& constants, const Kernel& kernel, int spare_word)
      : a(assembly),
        constants_(constants),
        kernel_(kernel),
        spare_word_(spare_word),
        is_wide_(kernel.vectors == ir::Vectors::Avx512) {}

  // Gives each step a register for as long as it is needed. False if there are too few. A
  // constant or an operand is loaded anew for each use, which costs next to nothing.
  bool allocate() {
    std::unordered_map<const Instr*, size_t> last_use;
    for (size_t i = 0; i < kernel_.steps.size(); i++) {
      for (const Instr* input : kernel_.steps[i]->inputs) last_use[input] = i;
    }
    uint32_t free = (1U << kFirstLoaded) - 1;
    auto take = [&](const Instr* step) {
      registers_[step] = std::countr_zero(free);
      return std::exchange(free, free & (free - 1)) != 0;
    };
    for (const Kernel::Carried& one : kernel_.carried) {
      last_use[one.phi] = last_use[one.next] = SIZE_MAX;
      if (!take(one.phi)) return false;
    }
    for (size_t i = 0; i < kernel_.steps.size(); i++) {
      const Instr* step = kernel_.steps[i];
      for (const Instr* input : step->inputs) {
        if (!is_loaded(input) && last_use[input] == i) free |= 1U << registers_[input];
      }
      bool has_result = step->rep != Rep::None && !is_loaded(step) && !registers_.contains(step);
      if (has_result && !take(step)) return false;
    }
    return true;
  }

  void run() {
    Label top = a.newLabel();
    Label end = a.newLabel();
    a.mov(kLastStart, word(0));
    a.cmp(kLastStart, kernel_.lanes());
    a.jl(end);
    a.sub(kLastStart, kernel_.lanes());
    load_pointers();
    for (const Kernel::Carried& one : kernel_.carried) load(result(one.phi), one.first);
    a.align(asmjit::AlignMode::kCode, 32);
    a.bind(top);
    for (const Instr* step : kernel_.steps) emit(step);
    for (const Kernel::Carried& one : kernel_.carried) load(result(one.phi), one.next);
    a.add(kDone, kernel_.lanes());
    a.cmp(byte_ptr(kThread, layout.thread.breaker), 0);
    a.jne(stop_);
    a.cmp(kDone, kLastStart);
    a.jle(top);
    a.bind(stop_);
    for (int i = 0; const Kernel::Carried& one : kernel_.carried) reduce(one, word(i++));
    a.vzeroupper();
    a.bind(end);
  }

 private:
  // Three registers take a step's constants and operands.
  static constexpr int kFirstLoaded = kScratch - 3;

  static bool is_loaded(const Instr* step) { return step->is_const() || step->op == Op::Param; }
  static Vec vector(int number, int bytes) {
    return bytes == 64 ? Vec(zmm(number)) : bytes == 32 ? Vec(ymm(number)) : Vec(xmm(number));
  }
  int bytes() const { return static_cast<int>(kernel_.vectors); }
  Vec whole(int number) const { return vector(number, bytes()); }
  Vec result(const Instr* step) const { return whole(registers_.at(step)); }
  Inst::Id sized(const BySize& forms) const {
    return forms[std::countr_zero(static_cast<unsigned>(kernel_.lane_size)) - 1];
  }

  void load_pointers() {
    for (const Instr* step : kernel_.steps) {
      bool is_access = step->op == Op::Load || step->op == Op::Store;
      if (!is_access || pointers_.contains(step->imm) || pointers_.size() == std::size(kPointers))
        continue;
      Gpq reg = kPointers[pointers_.size()];
      pointers_.emplace(step->imm, reg);
      a.mov(reg, word(step->imm));
    }
  }

  Mem elements(const Instr* access) {
    auto held = pointers_.find(access->imm);
    if (held == pointers_.end()) a.mov(r11, word(access->imm));
    int shift = ir::log2_size(access->width);
    return ptr(held == pointers_.end() ? r11 : held->second, kDone, shift, access->offset);
  }

  void load_constant(const Vec& target, int64_t value) {
    auto bits = static_cast<uint64_t>(value);
    for (int size = kernel_.lane_size * 8; size < 64; size *= 2) {
      bits &= (uint64_t{1} << size) - 1;
      bits |= bits << size;
    }
    a.vpbroadcastq(target, constants_.float_constant(static_cast<int64_t>(bits)));
  }

  void load(const Vec& target, const Instr* step) {
    if (step->is_const()) {
      load_constant(target, step->imm);
    } else if (step->op == Op::Param) {
      Mem source = word(step->imm);
      source.setSize(kernel_.lane_size);
      a.emit(sized({Inst::kIdVpbroadcastw, Inst::kIdVpbroadcastd, Inst::kIdVpbroadcastq}), target,
             source);
    } else {
      a.vmovaps(target, result(step));
    }
  }

  Vec operand(const Instr* step, int index) {
    if (!is_loaded(step->inputs[index])) return result(step->inputs[index]);
    load(whole(kFirstLoaded + index), step->inputs[index]);
    return whole(kFirstLoaded + index);
  }

  void binary(const Instr* step, Inst::Id opcode) {
    Vec left = operand(step, 0);
    a.emit(opcode, result(step), left, operand(step, 1));
  }

  Mem table(std::span<const uint8_t> content) {
    Label label = a.newLabel();
    Assembly::Cold cold(a, label);
    a.embed(content.data(), content.size());
    return ptr(label);
  }

  void position(const Vec& target) {
    std::array<uint8_t, 64> numbers{};
    for (size_t lane = 0; lane < 8; lane++) numbers[8 * lane] = static_cast<uint8_t>(lane);
    a.vmovq(target.xmm(), kDone);
    a.vpbroadcastq(target, target.xmm());
    a.vpaddq(target, target, table(numbers));
  }

  void load_elements(const Instr* step) {
    Vec target = result(step);
    Mem source = elements(step);
    Inst::Id opcode = Inst::kIdVmovups;
    switch (step->width) {
      case Width::I8:
        opcode = sized({Inst::kIdVpmovsxbw, Inst::kIdVpmovsxbd, Inst::kIdVpmovsxbq});
        break;
      case Width::U8:
        opcode = sized({Inst::kIdVpmovzxbw, Inst::kIdVpmovzxbd, Inst::kIdVpmovzxbq});
        break;
      case Width::I16: opcode = sized({opcode, Inst::kIdVpmovsxwd, Inst::kIdVpmovsxwq}); break;
      case Width::U16: opcode = sized({opcode, Inst::kIdVpmovzxwd, Inst::kIdVpmovzxwq}); break;
      case Width::I32: opcode = sized({opcode, opcode, Inst::kIdVpmovsxdq}); break;
      case Width::U32: opcode = sized({opcode, opcode, Inst::kIdVpmovzxdq}); break;
      case Width::F32: opcode = Inst::kIdVcvtps2pd; break;
      default: break;
    }
    a.emit(opcode, target, source);
  }

  // AVX2 has no narrowing store. Each half gathers its low bytes, and then the halves are joined.
  void pack_and_store(const Mem& target, const Vec& value, int size) {
    std::array<uint8_t, 32> order{};
    int half = 16 / kernel_.lane_size * size;
    for (int i = 0; i < half; i++) {
      order[i] = order[16 + i] = static_cast<uint8_t>(i / size * kernel_.lane_size + i % size);
    }
    Xmm low = xmm(kScratch);
    Xmm high = xmm(kFirstLoaded);
    a.vpshufb(low.ymm(), value, table(order));
    a.vextracti128(high, low.ymm(), 1);
    a.emit(half == 2   ? Inst::kIdVpunpcklwd
           : half == 4 ? Inst::kIdVpunpckldq
                       : Inst::kIdVpunpcklqdq,
           low, low, high);
    a.emit(half == 2 ? Inst::kIdVmovd : half == 4 ? Inst::kIdVmovq : Inst::kIdVmovups, target, low);
  }

  void store_elements(const Instr* step) {
    Vec value = operand(step, 0);
    bool masked = step->inputs.size() > 1;
    int size = 1 << ir::log2_size(step->width);
    Mem target = elements(step);
    Inst::Id opcode = is_wide_ ? sized({Inst::kIdVmovdqu16, Inst::kIdVmovdqu32, Inst::kIdVmovdqu64})
                               : Inst::kIdVmovups;
    if (step->width == Width::F32) {
      a.vcvtpd2ps(vector(kScratch, bytes() / 2), value);
      value = vector(kScratch, bytes() / 2);
      opcode = Inst::kIdVmovups;
    } else if (size < kernel_.lane_size) {
      if (!is_wide_) return pack_and_store(target, value, size);
      opcode = size == 1   ? sized({Inst::kIdVpmovwb, Inst::kIdVpmovdb, Inst::kIdVpmovqb})
               : size == 2 ? sized({opcode, Inst::kIdVpmovdw, Inst::kIdVpmovqw})
                           : Inst::kIdVpmovqd;
    }
    if (masked && !is_wide_) {
      a.vmaskmovpd(target, operand(step, 1), value);
      return;
    }
    if (masked) {
      a.emit(sized({Inst::kIdVpmovw2m, Inst::kIdVpmovd2m, Inst::kIdVpmovq2m}), k1,
             operand(step, 1));
      a.k(k1);
    }
    a.emit(opcode, target, value);
  }

  void compare(const Instr* step) {
    Vec left = operand(step, 0);
    Vec right = operand(step, 1);
    Reg outcome = is_wide_ ? Reg(k1) : Reg(result(step));
    if (step->inputs[0]->rep == Rep::Float) {
      constexpr VCmpImm kPredicates[] = {VCmpImm::kEQ_OQ, VCmpImm::kNEQ_UQ, VCmpImm::kLT_OQ,
                                         VCmpImm::kLE_OQ, VCmpImm::kGT_OQ,  VCmpImm::kGE_OQ};
      a.emit(Inst::kIdVcmppd, outcome, left, right,
             asmjit::imm(kPredicates[static_cast<int>(step->cond)]));
    } else {
      a.emit(step->cond == Cond::Eq
                 ? sized({Inst::kIdVpcmpeqw, Inst::kIdVpcmpeqd, Inst::kIdVpcmpeqq})
                 : sized({Inst::kIdVpcmpgtw, Inst::kIdVpcmpgtd, Inst::kIdVpcmpgtq}),
             outcome, left, right);
    }
    if (is_wide_)
      a.emit(sized({Inst::kIdVpmovm2w, Inst::kIdVpmovm2d, Inst::kIdVpmovm2q}), result(step), k1);
  }

  void select(const Instr* step) {
    Vec mask = operand(step, 0);
    Vec if_set = operand(step, 1);
    Vec otherwise = operand(step, 2);
    if (!is_wide_) {
      a.vpblendvb(result(step), otherwise, if_set, mask);
      return;
    }
    constexpr int kFirstChooses = 0xCA;
    a.vmovaps(whole(kScratch), mask);
    a.vpternlogq(whole(kScratch), if_set, otherwise, kFirstChooses);
    a.vmovaps(result(step), whole(kScratch));
  }

  void stop_if_any(const Vec& bits) {
    if (is_wide_) {
      a.vptestmd(k1, bits, bits);
      a.kortestw(k1, k1);
    } else {
      a.vptest(bits, bits);
    }
    a.jnz(stop_);
  }

  void narrow(const Instr* step) {
    Vec value = operand(step, 0);
    Vec excess = whole(kScratch);
    load_constant(excess, int64_t{1} << step->imm);
    a.vpaddq(excess, excess, value);
    a.vpsrlq(excess, excess, step->imm + 1);
    stop_if_any(excess);
    a.vmovaps(result(step), value);
  }

  void shift(const Instr* step) {
    int64_t count = step->inputs[1]->imm & 63;
    bool signs = step->op == Op::Sar && step->inputs[0]->range.low < 0;
    // Only AVX-512 shifts the sign into words. Otherwise it is put back afterwards.
    bool restores = signs && !is_wide_ && kernel_.lane_size == 8;
    a.emit(step->op == Op::Shl  ? sized({Inst::kIdVpsllw, Inst::kIdVpslld, Inst::kIdVpsllq})
           : signs && !restores ? sized({Inst::kIdVpsraw, Inst::kIdVpsrad, Inst::kIdVpsraq})
                                : sized({Inst::kIdVpsrlw, Inst::kIdVpsrld, Inst::kIdVpsrlq}),
           result(step), operand(step, 0), asmjit::imm(count));
    if (!restores) return;
    load_constant(whole(kScratch), static_cast<int64_t>(uint64_t{1} << (63 - count)));
    a.vpxor(result(step), result(step), whole(kScratch));
    a.vpsubq(result(step), result(step), whole(kScratch));
  }

  void emit(const Instr* step) {
    switch (step->op) {
      case Op::Phi: return step->imm ? position(result(step)) : void();
      case Op::Load: return load_elements(step);
      case Op::Store: return store_elements(step);
      case Op::Guard: return stop_if_any(operand(step, 0));
      case Op::Narrow: return narrow(step);
      case Op::Compare: return compare(step);
      case Op::Select: return select(step);
      case Op::Add: return binary(step, sized({Inst::kIdVpaddw, Inst::kIdVpaddd, Inst::kIdVpaddq}));
      case Op::Sub: return binary(step, sized({Inst::kIdVpsubw, Inst::kIdVpsubd, Inst::kIdVpsubq}));
      case Op::Mul: {
        bool signs = step->inputs[0]->range.low < 0 || step->inputs[1]->range.low < 0;
        return binary(step, sized({Inst::kIdVpmullw, Inst::kIdVpmulld,
                                   signs ? Inst::kIdVpmuldq : Inst::kIdVpmuludq}));
      }
      case Op::And: return binary(step, is_wide_ ? Inst::kIdVpandq : Inst::kIdVpand);
      case Op::Or: return binary(step, is_wide_ ? Inst::kIdVporq : Inst::kIdVpor);
      case Op::Xor: return binary(step, is_wide_ ? Inst::kIdVpxorq : Inst::kIdVpxor);
      case Op::Shl:
      case Op::Sar:
      case Op::Shr: return shift(step);
      case Op::FAdd: return binary(step, Inst::kIdVaddpd);
      case Op::FSub: return binary(step, Inst::kIdVsubpd);
      case Op::FMul: return binary(step, Inst::kIdVmulpd);
      case Op::FDiv: return binary(step, Inst::kIdVdivpd);
      case Op::FSqrt: a.vsqrtpd(result(step), operand(step, 0)); return;
      case Op::Truncate:
        a.vcvttpd2dq(vector(kScratch, bytes() / 2), operand(step, 0));
        a.vpmovsxdq(result(step), vector(kScratch, bytes() / 2));
        return;
      default: return;
    }
  }

  // Anything but a last value has lanes of eight bytes.
  void reduce(const Kernel::Carried& carried, const Mem& output) {
    a.vmovups(ptr(rsp, 8 * spare_word_), result(carried.phi));
    int size = kernel_.lane_size;
    Mem last = ptr(rsp, 8 * spare_word_ + bytes() - size, size);
    size == 8 ? a.mov(r11, last) : size == 4 ? a.movsxd(r11, last) : a.movsx(r11, last);
    for (int lane = 0; carried.kind != Kind::Last && lane < kernel_.lanes() - 1; lane++) {
      constexpr Inst::Id kJoins[] = {Inst::kIdNone, Inst::kIdAdd,   Inst::kIdOr,
                                     Inst::kIdXor,  Inst::kIdCmovg, Inst::kIdCmovl};
      if (carried.kind >= Kind::Least) a.cmp(r11, word(spare_word_ + lane));
      a.emit(kJoins[static_cast<int>(carried.kind)], r11, word(spare_word_ + lane));
    }
    a.mov(output, r11);
  }

  Assembly& a;
  Allocator& constants_;
  const Kernel& kernel_;
  int spare_word_;
  bool is_wide_;
  Label stop_ = a.newLabel();
  std::unordered_map<const Instr*, int> registers_;
  std::unordered_map<int64_t, Gpq> pointers_;
};

}  // namespace

ir::Vectors widest_vectors(bool allows_avx512) {
  if (allows_avx512 && __builtin_cpu_supports("x86-64-v4")) return ir::Vectors::Avx512;
  return __builtin_cpu_supports("avx2") ? ir::Vectors::Avx2 : ir::Vectors::None;
}

void Emitter::stream(Instr* instr) {
  const auto& kernel = *reinterpret_cast<const Kernel*>(instr->imm);
  int words = static_cast<int>(std::max(instr->inputs.size(), kernel.carried.size()));
  outgoing_words_ = std::max(outgoing_words_, words + static_cast<int>(kernel.vectors) / 8);
  for (int i = 0; Instr* input : instr->inputs) registers_.store(word(i++), input);
  registers_.prepare_call(instr, {});
  a.xor_(kDone.r32(), kDone.r32());
  KernelEmitter body(a, registers_, kernel, words);
  if (body.allocate()) body.run();
  define_result(instr);
}

}  // namespace ktjit::x64
