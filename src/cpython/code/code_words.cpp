// Every call looks a word up, so this is a flat table with linear probing.
#include "cpython/code/code_words.h"

#include <span>

namespace ktjit::cpython {

CodeWords code_words;

bool CodeWords::start(void (*on_death)(void* word)) {
  on_death_ = on_death;
  int watcher = PyCode_AddWatcher([](PyCodeEvent event, PyCodeObject* code) {
    if (event == PY_CODE_EVENT_DESTROY) code_words.remove(code);
    return 0;
  });
  PyErr_Clear();
  return watcher >= 0 && grow();
}

bool CodeWords::grow() {
  constexpr size_t kFirstSize = 512;
  std::span<Entry> old(entries_, entries_ ? mask_ + 1 : 0);
  size_t size = old.empty() ? kFirstSize : 2 * old.size();
  auto* larger = static_cast<Entry*>(std::calloc(size, sizeof(Entry)));
  if (!larger) return false;
  entries_ = larger;
  mask_ = size - 1;
  for (const Entry& entry : old) {
    if (entry.code) *find(entry.code) = entry;
  }
  std::free(old.data());
  return true;
}

bool CodeWords::set(const PyCodeObject* code, void* word) {
  if (Entry* known = find(code); known->code) return known->word = word, true;
  if (2 * count_ > mask_ && !grow()) return false;
  count_++;
  *find(code) = {code, word};
  return true;
}

void CodeWords::remove(const PyCodeObject* code) {
  if (!entries_ || !find(code)->code) return;
  on_death_(get(code));
  size_t hole = find(code) - entries_;
  // Entries that had to pass this place move back into it.
  for (size_t at = (hole + 1) & mask_; entries_[at].code; at = (at + 1) & mask_) {
    if (((at - home(entries_[at].code)) & mask_) < ((at - hole) & mask_)) continue;
    entries_[std::exchange(hole, at)] = entries_[at];
  }
  entries_[hole] = {};
  count_--;
}

}  // namespace ktjit::cpython
