#include <math.h>

uint root(ulong x) {
  unsigned __int128 guess = sqrt(x) + 1;
  while (guess * guess > x) guess--;
  return guess;
}
