typedef struct { uint count, bits, last; } Differences;

/* Flips these bits of one word in each row, and clears what is known of the rows. */
kernel void plant(global uint *rows, uint words, global Differences *found, uint8 places, uint8 bits) {
  uint row = get_global_id(0), place[8], flipped[8];
  vstore8(places, 0, place);
  vstore8(bits, 0, flipped);
  rows[row * words + place[row]] ^= flipped[row];
  found[row].count = found[row].bits = found[row].last = 0;
}

kernel void compare(global const uint *rows, uint words, global Differences *found, uint count) {
  uint at = get_global_id(0);
  for (uint row = 1; row < count && at < words; row++) {
    uint difference = rows[row * words + at] ^ rows[at];
    if (difference) {
      atomic_inc(&found[row].count);
      atomic_or(&found[row].bits, difference);
      atomic_max(&found[row].last, at);
    }
  }
}
