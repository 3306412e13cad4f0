package simd

var geometries = [...]geometry{portable: portableGeometry}

func detect() instructionSet { return portable }

func (*peak) vector() bool           { return false }
func (*Gemm) vector() bool           { return false }
func (*Gemv) vector() bool           { return false }
func (*Dots) vector() bool           { return false }
func (*Depthwise) vector() bool      { return false }
func (*Window) vector() bool         { return false }
func (*Reduce) vector() bool         { return false }
func (*Binary) vector() bool         { return false }
func (*MulAdd) vector() bool         { return false }
func (*Unary) vector() bool          { return false }
func (*Softmax) vector() bool        { return false }
func (*Norm) vector() bool           { return false }
func (*Transpose) vector() bool      { return false }
func (*WinogradInput) vector() bool  { return false }
func (*WinogradOutput) vector() bool { return false }
