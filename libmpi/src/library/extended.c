/* The predefined operators on the floating types that Rust lacks. Items are packed, and have no alignment. */
#include <stddef.h>
#include <string.h>

/* In the order of `reduction::Operator`. */
enum operator { SUM, PRODUCT, MIN, MAX, AND, OR, XOR, MIN_LOC = 10, MAX_LOC };

#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif

#define APPLY(name, real)                                                                              \
  void name(enum operator operator, int is_complex, const char *from, char *into, size_t length) {     \
    struct { real value; union { real imaginary; int index; }; } a, b;                                 \
    size_t size = sizeof(real) + (is_complex ? sizeof(real) : operator >= MIN_LOC ? sizeof(int) : 0);  \
    for (size_t at = 0; at + size <= length; at += size) {                                             \
      memcpy(&a, from + at, size);                                                                     \
      memcpy(&b, into + at, size);                                                                     \
      real x = a.value, y = b.value;                                                                   \
      if (is_complex) {                                                                                \
        b.value = operator == SUM ? x + y : x * y - a.imaginary * b.imaginary;                         \
        b.imaginary = operator == SUM ? a.imaginary + b.imaginary : x * b.imaginary + a.imaginary * y; \
      } else switch (operator) {                                                                       \
        case SUM: b.value = x + y; break;                                                              \
        case PRODUCT: b.value = x * y; break;                                                          \
        case MIN: b.value = x < y ? x : y; break;                                                      \
        case MAX: b.value = x > y ? x : y; break;                                                      \
        case AND: b.value = x != 0 && y != 0; break;                                                   \
        case OR: b.value = x != 0 || y != 0; break;                                                    \
        case XOR: b.value = (x != 0) != (y != 0); break;                                               \
        case MIN_LOC: if (x < y || (x == y && a.index < b.index)) b = a; break;                        \
        case MAX_LOC: if (x > y || (x == y && a.index < b.index)) b = a; break;                        \
      }                                                                                                \
      memcpy(into + at, &b, size);                                                                     \
    }                                                                                                  \
  }

APPLY(rankfall_apply_extended, long double)
APPLY(rankfall_apply_quad, quad)

/* In place, between `long double` and the 128 bits that external32 gives it. */
void rankfall_convert_extended(char *item, int to_quad) {
  union { long double extended; quad wide; } from, to;
  memcpy(&from, item, sizeof from);
  memset(&to, 0, sizeof to);
  if (to_quad) to.wide = from.extended;
  else to.extended = (long double)from.wide;
  memcpy(item, &to, sizeof to);
}
