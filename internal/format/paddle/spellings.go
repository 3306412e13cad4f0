package paddle

import (
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
)

// spelled says which row of the table a PIR operator is.
type spelled struct {
	kind string
	// operands are slots or attributes, and results are slots. "_" is one of no use.
	operands, results []string
	// attrs renames attributes.
	attrs map[string]string
	// implied are attributes that the operator's name stands for.
	implied map[string]any
}

var pirNames = map[string]*spelled{}

// spell reads "name=row: operands -> results: attribute=row's ...". The row may be
// left out if it has the same name, and the results if they are just Out.
func spell(text string) *spelled {
	parts := append(strings.Split(text, ":"), "")
	name, kind, isRenamed := strings.Cut(parts[0], "=")
	operands, results, hasResults := strings.Cut(parts[1], "->")
	s := &spelled{
		kind: generic.Pick(isRenamed, kind, name), attrs: map[string]string{},
		operands: strings.Fields(operands), results: strings.Fields(generic.Pick(hasResults, results, "Out")),
	}
	for pair := range strings.FieldsSeq(parts[2]) {
		from, to, _ := strings.Cut(pair, "=")
		s.attrs[from] = to
	}
	pirNames[name] = s
	return s
}

func init() {
	for name := range strings.FieldsSeq(`abs sign square floor ceil reciprocal sqrt rsqrt exp log log1p erf
		sin cos tan asin acos atan sinh cosh tanh round
		sigmoid logsigmoid softsign silu swish relu relu6 elu selu stanh gelu softplus softmax log_softmax
		logical_not bitwise_not assign share_data=assign memcpy=assign mean_all=mean
		hardswish=hard_swish hardsigmoid=hard_sigmoid hardtanh=brelu
		flatten=flatten_contiguous_range add_n=sum meshgrid unbind flip p_norm pixel_shuffle channel_shuffle
		sequence_softmax array_length=lod_array_length
		asinh acosh atanh expm1 log2 log10 logit trunc angle conj=assign erfinv lgamma digamma
		isnan=isnan_v2 isinf=isinf_v2 isfinite=isfinite_v2 is_empty
		celu hardshrink=hard_shrink tanh_shrink thresholded_relu maxout
		logsumexp logcumsumexp cumprod renorm diag=diag_v2 shard_index
		pixel_unshuffle temporal_shift broadcast_tensors`) {
		spell(name + ": X")
	}
	for name := range strings.FieldsSeq(`add=elementwise_add subtract=elementwise_sub multiply=elementwise_mul
		divide=elementwise_div remainder=elementwise_mod floor_divide=elementwise_floordiv
		maximum=elementwise_max minimum=elementwise_min elementwise_pow
		equal not_equal less_than less_equal greater_than greater_equal logical_and logical_or logical_xor
		bitwise_and bitwise_or bitwise_xor bmm expand_as=expand_as_v2
		fmax=elementwise_fmax fmin=elementwise_fmin heaviside=elementwise_heaviside
		equal_all dist dot kron fill_diagonal_tensor`) {
		spell(name + ": X Y")
	}
	for name := range strings.FieldsSeq("copysign nextafter bitwise_left_shift bitwise_right_shift swiglu") {
		spell(name + ": x y -> out")
	}
	for name := range strings.FieldsSeq("gammaln i0 i0e i1 i1e lp_pool2d") {
		spell(name + ": x -> out")
	}
	for name := range strings.FieldsSeq(`sum=reduce_sum mean=reduce_mean prod=reduce_prod
		max=reduce_max min=reduce_min`) {
		spell(name + ": X dim: keepdim=keep_dim dtype=out_dtype")
	}
	for name := range strings.FieldsSeq("all=reduce_all any=reduce_any amax=reduce_max amin=reduce_min") {
		spell(name + ": X: axis=dim keepdim=keep_dim")
	}
	for _, prefix := range []string{"", "depthwise_"} {
		spell(prefix + "conv2d: Input Filter -> Output")
		spell(prefix + "conv2d_transpose: Input Filter output_size -> Output")
	}
	for _, method := range []string{"nearest", "linear", "bilinear", "trilinear", "bicubic"} {
		spell(method + "_interp=" + method + "_interp_v2: X OutSize SizeTensor Scale: data_format=data_layout")
	}
	spell("tril=tril_triu: X").implied = map[string]any{"lower": true}
	spell("triu=tril_triu: X").implied = map[string]any{"lower": false}
	for line := range strings.Lines(`leaky_relu: X: negative_slope=alpha
		mish: X: lambda=threshold
		prelu: X Alpha
		pow: X: y=factor
		scale: X ScaleTensor
		increment: X: value=step
		clip: X Min Max
		cast: X: dtype=out_dtype
		where: Condition X Y
		dropout: X _ dropout_prob -> Out _: mode=dropout_implementation
		matmul=matmul_v2: X Y: transpose_x=trans_x transpose_y=trans_y
		linear_v2: X Y Bias
		einsum: Operands -> Out _ _
		pool2d: X ksize
		max_pool2d_with_index: X -> Out Mask: kernel_size=ksize
		batch_norm: X Mean Variance Scale Bias -> Y _ _ _ _ _: data_format=data_layout
		sync_batch_norm=batch_norm: X Mean Variance Scale Bias -> Y _ _ _ _ _: data_format=data_layout
		layer_norm: X Scale Bias -> Y _ _
		group_norm: X Scale Bias -> Y _ _: data_format=data_layout
		instance_norm: X Scale Bias -> Y _ _
		rnn: Input PreState WeightList SequenceLength _ -> Out _ State _
		full=fill_constant:
		full_with_tensor=fill_constant: ValueTensor ShapeTensorList
		full_like=fill_any_like: X value
		full_batch_size_like=fill_constant_batch_size_like: Input
		full_int_array=assign_value: : value=values
		assign_value: _
		assign_out=assign: X _
		arange=range: Start End Step
		shape: Input
		shape64: Input
		numel=size: Input
		one_hot=one_hot_v2: X depth_tensor
		sequence_mask: X MaxLenTensor -> Y
		sequence_pool: X -> Out _
		reshape=reshape2: X ShapeTensor -> Out _
		squeeze=squeeze2: X axes -> Out _
		unsqueeze=unsqueeze2: X AxesTensorList -> Out _
		transpose=transpose2: X: perm=axis
		tile: X repeat_times_tensor
		expand=expand_v2: X expand_shapes_tensor
		concat: X AxisTensor
		stack: X -> Y
		unstack: X -> Y
		split: X SectionsTensorList AxisTensor
		split_with_num=split: X AxisTensor
		pad: X pad_value
		pad3d: X Paddings: pad_value=value
		roll: X ShiftsTensor
		slice: Input StartsTensorList EndsTensorList
		strided_slice: Input StartsTensorList EndsTensorList StridesTensorList
		set_value: Input StartsTensorList EndsTensorList StepsTensorList
		set_value_with_tensor=set_value: Input ValueTensor StartsTensorList EndsTensorList StepsTensorList
		gather: X Index Axis
		gather_nd: X Index
		index_select: X Index: axis=dim
		take_along_axis: Input Index -> Result: axis=Axis
		embedding=lookup_table_v2: Ids W
		nonzero=where_index: Condition
		masked_select: X Mask -> Y
		argmax=arg_max: X axis
		argmin=arg_min: X axis
		argsort: X -> Out Indices
		topk=top_k_v2: X K -> Out Indices
		cumsum: X axis
		yolo_box: X ImgSize -> Boxes Scores
		multiclass_nms3: BBoxes Scores RoisNum -> Out Index NmsRoisNum
		roi_align: X ROIs RoisNum
		array_write=write_to_array: Array X I
		array_read=read_from_array: X I
		slice_array_dense=read_from_array: X I
		array_to_tensor=tensor_array_to_tensor: X -> Out _
		softshrink: X: threshold=lambda
		rrelu: X -> Out _
		atan2: X1 X2
		lerp: X Y Weight
		masked_fill: x mask value -> out
		isclose: Input Other Rtol Atol
		allclose: Input Other Rtol Atol
		addmm: Input X Y: alpha=Alpha beta=Beta
		baddbmm: Input X Y: alpha=Alpha beta=Beta
		mv: X Vec
		cross: X Y: axis=dim
		bilinear=bilinear_tensor_product: X Y Weight Bias
		conv3d: Input Filter -> Output
		conv3d_transpose: Input Filter output_size -> Output
		pool3d: X ksize: kernel_size=ksize
		max_pool3d_with_index: X -> Out Mask: kernel_size=ksize
		unpool: X Indices output_size: padding=paddings
		unpool3d: X Indices
		interp_antialias=antialiased_interp: X OutSize SizeTensor Scale: data_format=data_layout
		grid_sample=grid_sampler: X Grid -> Output
		affine_grid: Theta OutputShape -> Output
		unfold: X -> Y
		fold: X -> Y
		crop=crop_tensor: X ShapeTensor OffsetsTensor
		repeat_interleave: X: repeats=Repeats axis=dim
		repeat_interleave_with_tensor_index=repeat_interleave: X RepeatsTensor: axis=dim
		empty=fill_constant: ShapeTensorList
		empty_like=fill_any_like: X
		range_v2: Start End Step
		linspace: Start Stop Num
		logspace: Start Stop Num Base
		eye: num_rows num_columns
		tril_indices: -> out
		triu_indices: -> out
		diagonal: Input
		diag_embed: Input
		trace: Input
		index_sample: X Index
		multiplex: X Ids
		gather_tree: Ids Parents
		put_along_axis: Input Index Value -> Result: axis=Axis reduce=Reduce include_self=Include_self
		scatter: X Ids Updates
		scatter_nd_add: X Index Updates
		index_add: X Index AddValue
		index_put: x indices value -> out
		frobenius_norm: X dim
		reduce_as: x target -> out
		cummax: x -> out indices
		cummin: x -> out indices
		kthvalue: X -> Out Indices
		mode: X -> Out Indices
		median: x -> out medians
		nanmedian: X -> Out MedianIndex
		searchsorted: SortedSequence Values
		unique: X -> Out Indices Index Counts
		unique_consecutive: X -> Out Index Counts
		bincount: X Weights minlength
		histogram: X Weight
		label_smooth: X PriorDist
		bce_loss: X Label
		log_loss: Predicted Labels -> Loss
		huber_loss: X Y -> Out Residual
		kldiv_loss: X Target -> Loss
		nll_loss: X Label Weight -> Out Total_weight
		sigmoid_cross_entropy_with_logits: X Label pos_weight
		cross_entropy_with_softmax=softmax_with_cross_entropy: Logits Label -> Softmax Loss
		quantize_linear: X Scale ZeroPoint _ _ -> Y
		dequantize_linear: X Scale ZeroPoint _ _ -> Y
		fake_quantize_abs_max: X -> Out OutScale
		fake_quantize_dequantize_abs_max: X -> Out OutScale
		fake_channel_wise_quantize_abs_max: X -> Out OutScale
		fake_channel_wise_quantize_dequantize_abs_max: X -> Out OutScale
		fake_quantize_range_abs_max: X InScale _ -> Out OutScale
		fake_quantize_moving_average_abs_max: X InScale _ _ -> Out OutScale
		fake_quantize_dequantize_moving_average_abs_max: X InScale _ _ -> Out OutScale
		fake_dequantize_max_abs: X Scale
		fake_channel_wise_dequantize_max_abs: X Scales
		moving_average_abs_max_scale: X _ _`) {
		spell(strings.TrimSpace(line))
	}
}
