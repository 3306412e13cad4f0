package mnn

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"

	"github.com/skiff/skiff/internal/format/mnn/flat"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// schema gives the fields of a kind of table their slots and defaults.
type schema map[string]field

type field struct {
	slot     int
	fallback float64
}

// fields makes a schema of names in slot order, as in "axis group=1". The names
// are those of MNN's .fbs files.
func fields(list string) schema {
	s := schema{}
	for slot, entry := range strings.Fields(list) {
		name, number, _ := strings.Cut(entry, "=")
		fallback, _ := strconv.ParseFloat(number, 32) // 0 if there is none
		s[name] = field{slot, fallback}
	}
	return s
}

// record is a table with its schema.
type record struct {
	table  flat.Table
	schema schema
}

func (r record) slot(name string) int {
	f, ok := r.schema[name]
	if !ok {
		panic("no field " + name)
	}
	return f.slot
}

func (r record) has(name string) bool { return r.table.Has(r.slot(name)) }
func (r record) int(name string) int  { return r.table.Int(r.slot(name), int(r.schema[name].fallback)) }
func (r record) byte(name string) int {
	return r.table.Byte(r.slot(name), int(r.schema[name].fallback))
}
func (r record) flag(name string) bool        { return r.byte(name) != 0 }
func (r record) text(name string) string      { return r.table.String(r.slot(name)) }
func (r record) texts(name string) []string   { return r.table.Strings(r.slot(name)) }
func (r record) ints(name string) []int       { return r.table.Ints(r.slot(name)) }
func (r record) floats(name string) []float32 { return r.table.Floats(r.slot(name)) }

func (r record) float(name string) float64 {
	return float64(r.table.Float(r.slot(name), float32(r.schema[name].fallback)))
}

func (r record) child(name string, s schema) record { return record{r.table.Table(r.slot(name)), s} }

func (r record) children(name string, s schema) []record {
	tables := r.table.Tables(r.slot(name))
	return generic.Map(tables, func(t flat.Table) record { return record{t, s} })
}

// among returns what the number in a field stands for.
func among[T any](name string, number int, meanings ...T) T {
	if number < 0 || number >= len(meanings) {
		graph.Failf("%s is %d, want 0 to %d", name, number, len(meanings)-1)
	}
	return meanings[number]
}

// layout is the tag that MNN keeps with each tensor. It says where the channels
// of an image are. NC4HW4 differs from NCHW only in MNN's memory.
type layout int

const (
	nchw layout = iota
	nhwc
	nc4hw4
)

// channelAxis returns where an image of any rank has its channels.
func (l layout) channelAxis() int { return generic.Pick(l == nhwc, -1, 1) }

func (r record) layout(name string) layout {
	return among(name, r.byte(name), nchw, nhwc, nc4hw4, nhwc, nchw)
}

const (
	typeInt64 = 9
	typeBool  = 10
)

// storedTypes are as MNN holds them, with no type wider than 32 bits.
var storedTypes = map[int]tensor.DType{
	1: tensor.Float32, 2: tensor.Float32, 3: tensor.Int32, 4: tensor.Uint8, 5: tensor.Int16, 6: tensor.Int8,
	typeInt64: tensor.Int32, typeBool: tensor.Int32, 11: tensor.Int8, 12: tensor.Uint8, 13: tensor.Int32,
	14: tensor.BFloat16, 17: tensor.Uint16, 19: tensor.Float16,
}

func (r record) dtype(name string) tensor.DType {
	dtype, ok := storedTypes[r.int(name)]
	if !ok {
		graph.Failf("the element type %d is not supported", r.int(name))
	}
	return dtype
}

// working returns the type that a stored one is computed in. Integers are int64,
// as in ONNX, since they mix with shapes.
func working(stored tensor.DType) tensor.DType {
	switch {
	case stored == tensor.Int32:
		return tensor.Int64
	case stored.IsFloat():
		return tensor.Float32
	}
	return stored
}

// opTypes names the operators, in runs of consecutive numbers.
var opTypes = func() map[int]string {
	names := map[int]string{}
	for first, run := range map[int]string{
		0: `AbsVal QuantizedAdd ArgMax AsString InstanceNorm BatchToSpaceND Copy BinaryOp Bnll Cast Concat Const
			Convolution ConvolutionDepthwise Crop CropAndResize ImageProcess Deconvolution DeconvolutionDepthwise
			Dequantize DetectionOutput Dropout Eltwise ELU Unique Exp ExpandDims Fill Flatten Im2Col Gather GatherV2
			Im2Seq InnerProduct Input Interp Log LRN LSTM MatMul MoE NonMaxSuppression NonMaxSuppressionV2 Normalize
			Pack Padding Permute Pooling Power PReLU PriorBox Proposal QuantizedAvgPool QuantizedBiasAdd
			QuantizedConcat QuantizedDepthwiseConv2D QuantizedLogistic RasterAndInterpolate QuantizedMaxPool Texture
			RasterDiff QuantizedReshape QuantizedSoftmax QuantizeMaxMin QuantizeV2 Range Rank ReduceJoin Reduction
			ReLU ReLU6 RequantizationRange Requantize Reshape Resize RNN ROIPooling Scale Selu Seq2Out Shape Sigmoid
			Size Slice SliceTf Softmax SpaceToBatchND SpatialProduct Col2Im Segment Squeeze StridedSlice CastLike
			StringSplit StringToNumber TanH TfQuantizedConv2D Threshold Tile TopKV2 Transpose UnaryOp Unpack Where
			Moments RNNSequenceGRU BatchMatMul Unsqueeze CosineSimilarity DepthToSpace SpaceToDepth ReverseSequence
			Pooling3D Convolution3D MatrixBandPart GatherND DetectionPostProcess UnravelIndex ScatterNd OneHot
			BroadcastTo Dilation2D Interp3D`,
		128: `Raster ConvertTensor ArgMin LinSpace RandomUniform TensorArray TensorArraySize TensorArrayRead
			TensorArrayWrite TensorArrayGather TensorArrayScatter TensorArraySplit TensorArrayConcat LSTMBlockCell
			Reverse ROIAlign RandomNormal TensorArrayInsert TensorArrayErase EyeLike CumSum Det CumProd
			ScatterElements GatherElements Svd Histogram DynamicQuant Stft`,
		256: `Plugin Select ZerosLike Broastcast SetDiff1D ReluGrad Identity PoolGrad SoftmaxGrad
			Conv2DBackPropFilter TrainableParam BatchNorm ConvTranspose3D ZeroGrad`,
		299: `Attention FmhaV2 Fmhca SeqLen2Spatial SplitGeLU GroupNorm LinearAttention RoPE FusedLinear GatedRMSNorm`,
		512: `Extra ConvInt8 Int8ToFloat DepthwiseConvInt8 PoolInt8 FloatToInt8 EltwiseInt8`,
		600: `While If`,
		603: `LayerNorm GridSample`,
	} {
		for i, name := range strings.Fields(run) {
			names[first+i] = name
		}
	}
	return names
}()

func opType(number int) string {
	if name, ok := opTypes[number]; ok {
		return name
	}
	return fmt.Sprint("operator ", number)
}
