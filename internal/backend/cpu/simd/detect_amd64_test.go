//go:build !purego

package simd

import "testing"

func TestASystemThatRefusesTilesGetsTheNextBestSet(t *testing.T) {
	const server = AVX2 | AVXVNNI | AVX512 | AVX512VNNI | AVX512BF16 | AMX
	for granted, want := range map[bool]string{true: "amx", false: "avx512bf16"} {
		using(permitted(server, func() bool { return granted }), func() {
			if got := Name(); got != want || (tilesFamily.set != portable) != granted {
				t.Errorf("granted: %v: the set is %s, want %s", granted, got, want)
			}
		})
	}
}
