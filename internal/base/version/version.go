// Package version says which release of Skiff a program holds.
package version

import (
	"cmp"
	"runtime/debug"
)

const module = "github.com/skiff/skiff"

// String returns the module's version, or "(devel)" if the build has none.
func String() string {
	var found string
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module {
				found = m.Version
			}
		}
	}
	return cmp.Or(found, "(devel)")
}
