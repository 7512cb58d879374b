#include <charconv>
#include <map>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "jit/ir/text.h"

namespace ktjit::ir {
namespace {

[[noreturn]] void reject(std::string_view word) {
  throw std::invalid_argument("unexpected '" + std::string(word) + "'");
}

template <class Number>
Number number(std::string_view word) {
  Number value{};
  auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) reject(word);
  return value;
}

std::vector<int64_t> numbers(const std::string& list) {
  std::vector<int64_t> values;
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) values.push_back(number<int64_t>(item));
  return values;
}

template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view word) {
  auto found = std::ranges::find(names, word);
  if (found == names.end()) reject(word);
  return static_cast<Enum>(found - names.begin());
}

std::pair<std::string, std::string> split(const std::string& word, char separator) {
  size_t at = word.find(separator);
  return {word.substr(0, at), at == std::string::npos ? "" : word.substr(at + 1)};
}

class Parser {
 public:
  Parser(Graph& graph, std::span<const Helper> helpers) : graph_(graph), helpers_(helpers) {}

  void run(std::string_view text) {
    std::istringstream lines{std::string(text)};
    for (std::string line; std::getline(lines, line);) {
      words_ = std::istringstream(line);
      advance();
      if (word_.empty()) continue;
      word_.back() == ':' ? label() : instruction();
      if (!word_.empty()) reject(word_);
    }
    for (const auto& [name, value] : values_) {
      if (!value->block) reject(name);
    }
    for (auto& [block, order] : listed_) block->predecessors.assign(order.begin(), order.end());
  }

 private:
  std::string advance() {
    std::string previous = std::exchange(word_, "");
    words_ >> word_;
    return previous;
  }
  bool accept(std::string_view word) { return word_ == word && !advance().empty(); }
  bool at_value() const {
    return word_ == "thread" || word_.starts_with('#') ||
           (word_.size() > 1 && word_[0] == 'v' && std::isdigit(word_[1]));
  }

  Block* block(const std::string& name) {
    if (!name.starts_with('b')) reject(name);
    Block*& block = blocks_[name];
    if (!block) block = graph_.make_block();
    return block;
  }

  Instr* value(const std::string& word) {
    if (word == "thread") return graph_.thread();
    if (word.starts_with("#f")) {
      return graph_.constant(Rep::Float, std::bit_cast<int64_t>(number<double>(word.substr(2))));
    }
    if (word.starts_with("#o")) {
      return graph_.constant(Rep::Object, number<int64_t>(word.substr(2)));
    }
    if (word.starts_with('#')) return graph_.constant(Rep::Int, number<int64_t>(word.substr(1)));
    Instr*& instr = values_[word];
    if (!instr) instr = graph_.make(Op::Phi, Rep::None);
    return instr;
  }

  std::span<Instr*> values() {
    std::vector<Instr*> list;
    while (at_value()) list.push_back(value(advance()));
    return graph_.arena.copy<Instr*>(list);
  }

  void label() {
    current_ = block(split(advance(), ':').first);
    graph_.place(current_);
    if (!accept("<-")) return;
    while (!word_.empty()) listed_[current_].push_back(block(advance()));
  }

  void attribute(Instr& instr, const std::string& word) {
    auto [key, text] = split(word, '=');
    if (key == "helper") {
      auto found = std::ranges::find(helpers_, text, &Helper::name);
      if (found == helpers_.end()) reject(word);
      instr.helper = &*found;
      instr.traits = found->traits;
      instr.heap = found->heap;
    } else if (key == "cond") {
      instr.cond = named<Cond>(kCondNames, text);
    } else if (key == "width") {
      instr.width = named<Width>(kWidthNames, text);
    } else if (key == "reason") {
      instr.reason = named<Reason>(kReasonNames, text);
    } else if (key == "flag") {
      instr.flags |= 1 << named<int>(kFlagNames, text);
    } else if (key == "imm") {
      instr.imm = number<int64_t>(text);
    } else if (key == "offset") {
      instr.offset = number<int32_t>(text);
    } else if (key == "heap") {
      instr.heap = number<int64_t>(text);
    } else if (key == "type") {
      instr.type = number<int64_t>(text);
    } else if (key == "range") {
      auto [low, high] = split(text, ',');
      instr.range = {number<int64_t>(low), number<int64_t>(high)};
    } else {
      reject(word);
    }
  }

  static FrameState frame(const std::string& text) {
    std::vector<int64_t> parts = numbers(text);
    parts.resize(6);
    return {reinterpret_cast<void*>(parts[0]),   static_cast<int32_t>(parts[1]),
            static_cast<uint16_t>(parts[2]),     static_cast<uint16_t>(parts[3]),
            static_cast<Continuation>(parts[4]), static_cast<uint8_t>(parts[5])};
  }

  Entry entry() {
    Entry entry{.local = accept("local")};
    if (!at_value()) {
      auto [kind, count] = split(advance(), '=');
      entry.kind = named<Entry::Kind>(Entry::kKindNames, kind);
      if (!count.empty()) entry.count = number<uint32_t>(count);
    }
    if (entry.kind != Entry::Kind::Alias && entry.kind != Entry::Kind::Kept) {
      if (!at_value()) reject(word_);
      entry.value = value(advance());
    }
    return entry;
  }

  State* state() {
    auto* state = graph_.arena.make<State>();
    state->mode = named<State::Mode>(State::kModeNames, advance());
    std::vector<FrameState> frames;
    while (!accept("|")) {
      auto [key, text] = split(advance(), '=');
      if (key == "frame") {
        frames.push_back(frame(text));
      } else if (key == "next") {
        state->next = number<int32_t>(text);
      } else if (key == "pushed") {
        state->pushed = number<uint8_t>(text);
      } else if (key == "synced") {
        state->synced = true;
      } else if (key == "doomed") {
        state->doomed = number<uint32_t>(text);
      } else {
        reject(key);
      }
    }
    std::vector<Entry> entries;
    while (!accept("}")) entries.push_back(entry());
    state->frames = graph_.arena.copy<FrameState>(frames);
    state->entries = graph_.arena.copy<Entry>(entries);
    return state;
  }

  void instruction() {
    if (!current_) reject(word_);
    Instr* instr = nullptr;
    if (at_value()) {
      auto [name, rep] = split(advance(), ':');
      instr = value(name);
      constexpr std::string_view kReps[] = {"-", "o", "i", "f"};
      instr->rep = named<Rep>(kReps, rep);
      if (instr->block || !accept("=")) reject(name);
    } else {
      instr = graph_.make(Op::Phi, Rep::None);
    }
    const OpInfo* row = std::ranges::find(kOps, word_, &OpInfo::name);
    if (row == std::end(kOps)) reject(word_);
    advance();
    instr->op = static_cast<Op>(row - kOps);
    instr->traits = row->traits;
    instr->block = current_;
    instr->inputs = values();
    while (word_.find('=') != std::string::npos) attribute(*instr, advance());
    if (accept("{")) instr->state = state();
    if (accept("held")) instr->held = values();
    if (accept("->")) {
      while (!word_.empty()) Graph::link(current_, block(advance()));
    }
    (instr->op == Op::Phi ? current_->phis : current_->instrs).push_back(instr);
  }

  Graph& graph_;
  std::span<const Helper> helpers_;
  std::map<std::string, Instr*> values_;
  std::map<std::string, Block*> blocks_;
  std::map<Block*, std::vector<Block*>> listed_;
  Block* current_ = nullptr;
  std::istringstream words_;
  std::string word_;
};

}  // namespace

void parse(std::string_view text, Graph& graph, std::span<const Helper> helpers) {
  Parser(graph, helpers).run(text);
}

}  // namespace ktjit::ir
