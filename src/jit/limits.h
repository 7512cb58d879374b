// The bounds on what is compiled. Past one, the code is interpreted or the call is not inlined.
#pragma once

namespace ktjit::jit {

constexpr int kMaxCodeUnits = 65'000;  // of one code object, about 20,000 instructions
constexpr int kMaxSlots = 1'000;       // its locals and stack
// Every exit lists every slot, so their product has a bound of its own.
constexpr long kMaxSlotsTimesInstructions = 2'000'000;
constexpr int kMaxInlineDepth = 8;
constexpr int kMaxInlinedCallee = 160;  // instructions that have been seen to run
constexpr int kMaxInlinedTotal = 1'200;
// Once a graph has so many values, nothing but trivial callees is copied into it. That bounds the
// pause.
constexpr unsigned kMaxValuesForCopying = 5'000;
// In a large program, whose memory buys more as many small versions than as a few large ones.
constexpr unsigned kMaxValuesWhenThrifty = 1'000;
constexpr int kMaxQuietVersions = 4;  // for one code object, beside the one that assumes nothing
constexpr int kRoundsBeforeComplete = 12;  // recompilations, after which unseen paths are compiled
constexpr int kMaxRounds = 40;             // after which the code is left to the interpreter

}  // namespace ktjit::jit
