// Package expr computes with tensors, on the engine that runs models.
//
// A [Var] stands for a tensor, and each function here makes new ones:
//
//	y := expr.Tanh(expr.Add(expr.MatMul(x, w), 1))
//	result, err := y.Eval(ctx)
//
// # When work is done
//
// An [Executor] has one [Mode], which says whether an operator computes when it
// is called or when its result is read. An operator adopts the executor of its
// operands, and mixing two is a mistake. An executor and its Vars serve one
// goroutine at a time.
//
// What [Const], [Zeros] and their kin return belongs to no executor. Operators
// on such values alone run at once on the CPU, from any goroutine.
//
// # Types and shapes
//
// Shapes broadcast as in NumPy, and a negative axis counts from the end. Element
// types of operands are never promoted: use [Cast]. A Go number takes the type of
// the Var beside it.
//
// # Gradients
//
// [Grad] differentiates an expression, a [Step] updates parameters in place, and
// [Executor.Tune] turns weights of a loaded model into parameters. Packages nn and
// optim are built on them.
//
// # Errors
//
// A mistake in building an expression, such as shapes that do not match, panics
// with a [*tensor.Error], which [Try] turns into a value. A failure in computing,
// such as an index out of range, stays with the result and with all that depends
// on it, and reading it returns the error.
package expr
