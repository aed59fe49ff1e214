package work

import "testing"

var result uint32

func repeat(b *testing.B, units int) {
	for i := 0; i < b.N; i++ {
		result = Work(units)
	}
}

func BenchmarkSmall(b *testing.B)  { repeat(b, 1) }
func BenchmarkMedium(b *testing.B) { repeat(b, 20) }
func BenchmarkLarge(b *testing.B)  { repeat(b, 100) }
