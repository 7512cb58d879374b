// One word that ktjit keeps for each code object. It lies in a table of its own, because CPython
// refuses to send code with extra data to another interpreter.
#pragma once

#include "cpython/python.h"

namespace ktjit::cpython {

class CodeWords {
 public:
  // `on_death` gets a code object's word when it dies. False if no watcher is to be had.
  bool start(void (*on_death)(void* word));

  void* get(const PyCodeObject* code) const { return find(code)->word; }
  // False if memory is short.
  bool set(const PyCodeObject* code, void* word);

 private:
  struct Entry {
    const PyCodeObject* code;
    void* word;
  };

  size_t home(const PyCodeObject* code) const {
    return reinterpret_cast<uintptr_t>(code) * 0x9E3779B97F4A7C15 >> 32 & mask_;
  }
  Entry* find(const PyCodeObject* code) const {
    size_t at = home(code);
    while (entries_[at].code != code && entries_[at].code) at = (at + 1) & mask_;
    return entries_ + at;
  }
  bool grow();
  void remove(const PyCodeObject* code);

  Entry* entries_ = nullptr;
  size_t mask_ = 0;
  size_t count_ = 0;
  void (*on_death_)(void* word) = nullptr;
};

extern CodeWords code_words;

}  // namespace ktjit::cpython
