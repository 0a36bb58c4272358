// The part of <limits.h> that device code can use. NVRTC has no C library.
#pragma once

// libcu++ defines these macros too, and would warn if they were there before it.
#if __cplusplus >= 201703L && __has_include(<cuda/std/climits>)
#include <cuda/std/climits>
#endif

#ifndef CHAR_BIT
#define CHAR_BIT 8
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define CHAR_MIN ((char)-1 < 0 ? SCHAR_MIN : 0)
#define CHAR_MAX ((char)-1 < 0 ? SCHAR_MAX : UCHAR_MAX)
#define SHRT_MIN (-SHRT_MAX - 1)
#define SHRT_MAX 0x7FFF
#define USHRT_MAX 0xFFFF
#define INT_MIN (-INT_MAX - 1)
#define INT_MAX 0x7FFFFFFF
#define UINT_MAX 0xFFFFFFFFU
#define LONG_MIN (-LONG_MAX - 1)
#define LONG_MAX 0x7FFFFFFFFFFFFFFFL
#define ULONG_MAX 0xFFFFFFFFFFFFFFFFUL
#define LLONG_MIN (-LLONG_MAX - 1)
#define LLONG_MAX 0x7FFFFFFFFFFFFFFFLL
#define ULLONG_MAX 0xFFFFFFFFFFFFFFFFULL
#endif
