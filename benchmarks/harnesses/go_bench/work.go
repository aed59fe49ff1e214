package work

const SCALE = 1000

// Work takes about a millisecond for each unit.
func Work(units int) uint32 {
	state := uint32(1)
	for step := units * 450 * SCALE; step > 0; step-- {
		state ^= state << 13
		state ^= state >> 17
		state ^= state << 5
	}
	return state
}
