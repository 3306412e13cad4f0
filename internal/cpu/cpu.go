// Package cpu holds the tuned kernels.
package cpu
