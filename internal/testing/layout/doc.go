// Package layout tests that each package imports only what its place allows.
package layout
