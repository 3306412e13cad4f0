//go:build gpu

package main

// This is behind a tag because loading a vendor's library needs a dynamically linked program.
import _ "github.com/skiff/skiff/gpu"
