// Package endtoend tests package skiff as its users see it: a file goes through
// import, the passes, the planner and the kernels.
package endtoend
