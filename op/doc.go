// Package op runs operators by name, on variables in a [Scope].
//
// The names, slots and attributes are those of PaddlePaddle's legacy operators;
// [List] gives them. [Create] checks an operator's slots and attributes once,
// and [Operator.Run] looks its variables up, and computes it on a place:
//
//	scope := op.NewScope()
//	scope.Set("x", x)
//	softmax, err := op.Create("softmax", op.Slots{"X": {"x"}}, op.Slots{"Out": {"y"}}, op.Attrs{"axis": 1})
//	...
//	err = softmax.Run(ctx, scope, device.CPU)
//	y, _ := scope.Get("y")
//
// [Register] adds an operator, which then also works in package expr and in
// ONNX files. [AddKernel] lets a kind of place run an operator itself.
package op
