package paddle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/paddlefile"
	"github.com/skiff/skiff/internal/graph"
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
		sequence_softmax array_length=lod_array_length`) {
		spell(name + ": X")
	}
	for name := range strings.FieldsSeq(`add=elementwise_add subtract=elementwise_sub multiply=elementwise_mul
		divide=elementwise_div remainder=elementwise_mod floor_divide=elementwise_floordiv
		maximum=elementwise_max minimum=elementwise_min elementwise_pow
		equal not_equal less_than less_equal greater_than greater_equal logical_and logical_or logical_xor
		bitwise_and bitwise_or bitwise_xor bmm expand_as=expand_as_v2`) {
		spell(name + ": X Y")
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
	for _, method := range []string{"nearest", "bilinear"} {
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
		array_to_tensor=tensor_array_to_tensor: X -> Out _`) {
		spell(strings.TrimSpace(line))
	}
}

// variables returns those that some PIR values stand for.
func (s *survey) variables(values ...string) (names []string) {
	for _, v := range values {
		if others, ok := s.aliases[v]; ok {
			names = append(names, others...)
		} else if v != "" {
			names = append(names, v)
		}
		if len(names) > maxParts {
			graph.Failf("a list has over %d tensors", maxParts)
		}
	}
	return names
}

func (s *survey) fromPIR(op *paddlefile.Op, b *block) *call {
	c := &call{
		kind: "pir." + op.Type, origin: fmt.Sprintf("node %q (%s)", first(op.Results), op.Type),
		inputs: map[string][]string{}, outputs: map[string][]string{}, attrs: map[string]any{},
	}
	for _, result := range op.Results {
		if v := b.Vars[result]; v.Kind == paddlefile.Vector {
			s.aliases[result] = generic.Map(v.Items, func(item *paddlefile.Var) string { return item.Name })
		}
	}
	if s.structural(op, b) {
		return nil
	}
	name, inPlace := strings.CutSuffix(op.Type, "_")
	row := pirNames[name]
	if row == nil {
		c.inputs["X"] = s.variables(op.Operands...)
		c.outputs["Out"] = s.variables(op.Results...)
		return c
	}
	c.kind = row.kind
	for from, v := range op.Attrs {
		c.attrs[cmp.Or(row.attrs[from], from)] = v
	}
	maps.Copy(c.attrs, row.implied)
	s.bindOperands(c, row, op.Operands)
	// What is done in place is seen through the operand too, after a loop as well.
	target := generic.Pick(name == "assign_out", 1, 0)
	overwrites := inPlace && c.kind != "batch_norm"
	if overwrites && len(op.Results) > 0 && target < len(op.Operands) {
		s.aliases[op.Results[0]] = s.variables(op.Operands[target])
	}
	for i, result := range op.Results[:min(len(op.Results), len(row.results))] {
		if row.results[i] != "_" {
			c.outputs[row.results[i]] = s.variables(result)
		}
	}
	if name == "full_int_array" {
		c.attrs["shape"] = []int{countOf(c.attrs["values"])}
	}
	return c
}

// bindOperands puts each operand in the slot or the attribute that a row has for it.
func (s *survey) bindOperands(c *call, row *spelled, operands []string) {
	for i, operand := range operands {
		to := fmt.Sprint("number ", i)
		if i < len(row.operands) {
			to = row.operands[i]
		}
		switch names := s.variables(operand); {
		case to == "_" || len(names) == 0:
		case table[c.kind].hasAttr(to):
			c.attrs[to] = paddlefile.Refs(names)
		default:
			c.inputs[to] = names
		}
	}
}

// structural deals with an operator if it only gives names to values.
func (s *survey) structural(op *paddlefile.Op, b *block) bool {
	name, _ := op.Attrs["name"].(string)
	column, _ := op.Attrs["col"].(int)
	switch op.Type {
	case "data", "feed":
		s.feeds = append(s.feeds, port{name, first(op.Results), column})
	case "fetch":
		s.fetches = append(s.fetches, port{name, first(s.variables(op.Operands...)), column})
	case "cf.yield":
		b.yields = s.variables(op.Operands...)
	case "builtin.combine":
		s.aliases[first(op.Results)] = s.variables(op.Operands...)
	case "builtin.split", "builtin.slice":
		items := s.variables(op.Operands...)
		start, _ := op.Attrs["index"].(int)
		if start < 0 || start > len(items)-len(op.Results) {
			graph.Failf("%s takes %d tensors from position %d of a list of %d",
				op.Type, len(op.Results), start, len(items))
		}
		for i, result := range op.Results {
			s.aliases[result] = items[start+i:][:1]
		}
	default:
		return slices.Contains([]string{"create_array", "builtin.shadow_output"}, op.Type) // an array starts empty
	}
	return true
}
