static uint turn(uint x, uint by) { return by % 32 ? x << by % 32 | x >> (32 - by % 32) : x; }

uint hash(uint4 key, uint seed) {
  uint turns[] = {5, 11, 17, 29}, first[4], second[4], pair[2];
  for (int i = 0; i < 4; i++) first[i] = turn(key[i] * 0x9e3779b1u + seed, turns[i]) * 0x85ebca77u;
  for (int i = 0; i < 4; i++) second[i] = first[i] ^ first[(i + 1) % 4] >> 15;
  for (int i = 0; i < 2; i++) pair[i] = second[i] + (second[i + 2] * 0xc2b2ae3dul >> 32);
  return pair[0] ^ turn(pair[1], pair[0]);
}
