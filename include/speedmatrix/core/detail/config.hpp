#pragma once

#if __cplusplus < 202002L
#error "speedmatrix needs C++20 or later: compile with -std=c++20"
#endif

// Marks a function that is defined in an `impl` folder. Its header includes that definition, unless the library is
// compiled separately: see docs/vendoring.md.
#ifdef SPEEDMATRIX_SEPARATE_COMPILATION
#define SPEEDMATRIX_DECL
#else
#define SPEEDMATRIX_DECL inline
#endif
