"""The layout of a .tflite file, as text that `schema.py` reads. An entry is a name and its words, on indented lines.

Fields that are no longer written stay, since old files have them. New fields and members only ever go at the end.
"""

# A table's fields in the order of their slots, each `name[:type][=default]`; an i32 and 0 unless stated.
# `[]` makes a list. A union takes two slots: its member's number, and the member. A table without fields is left out.
TABLES = """
Model version:u32 operator_codes:OperatorCode[] subgraphs:SubGraph[] description:string buffers:Buffer[]
    metadata_buffer:i32[] metadata:Metadata[] signature_defs:SignatureDef[] external_buffer_groups:ExternalBufferGroup[]
    external_buffers:ExternalBuffer[]
OperatorCode deprecated_builtin_code:i8 custom_code:string version=1 builtin_code
SubGraph tensors:Tensor[] inputs:i32[] outputs:i32[] operators:Operator[] name:string debug_metadata_index=-1
Operator opcode_index:u32 inputs:i32[] outputs:i32[] builtin_options:BuiltinOptions custom_options:u8[]
    custom_options_format:i8 mutating_variable_inputs:bool[] intermediates:i32[] large_custom_options_offset:u64
    large_custom_options_size:u64 builtin_options2:BuiltinOptions2 debug_metadata_index=-1
Tensor shape:i32[] type:i8 buffer:u32 name:string quantization:QuantizationParameters is_variable:bool
    sparsity:SparsityParameters shape_signature:i32[] has_rank:bool variant_tensors:VariantSubType[] external_buffer:u32
VariantSubType shape:i32[] type:i8 has_rank:bool
Buffer data:u8[] offset:u64 size:u64
ExternalBufferGroup name:string
ExternalBuffer id:u32 group:u32 offset:u64 length:u64 packing:string
Metadata name:string buffer:u32
SignatureDef inputs:TensorMap[] outputs:TensorMap[] signature_key:string deprecated_tag:string subgraph_index:u32
TensorMap name:string tensor_index:u32

QuantizationParameters min:f32[] max:f32[] scale:f32[] zero_point:i64[] details:QuantizationDetails quantized_dimension
CustomQuantization custom:u8[]
BlockwiseQuantization scales zero_points block_size block_shape:i32[]
MultiAxisQuantization scales zero_points block_size quantized_dimensions:i32[]
SparsityParameters traversal_order:i32[] block_map:i32[] dim_metadata:DimensionMetadata[]
DimensionMetadata format:i8 dense_size array_segments:SparseIndexVector array_indices:SparseIndexVector
Int32Vector values:i32[]
Uint16Vector values:u16[]
Uint8Vector values:u8[]

AddOptions fused_activation_function:i8 pot_scale_int16:bool=1
ArgMaxOptions output_type:i8
ArgMinOptions output_type:i8
BatchMatMulOptions adj_x:bool adj_y:bool asymmetric_quantize_inputs:bool
BidirectionalSequenceLSTMOptions fused_activation_function:i8 cell_clip:f32 proj_clip:f32 merge_outputs:bool
    time_major:bool=1 asymmetric_quantize_inputs:bool
BidirectionalSequenceRNNOptions time_major:bool fused_activation_function:i8 merge_outputs:bool
    asymmetric_quantize_inputs:bool
BucketizeOptions boundaries:f32[]
CallOnceOptions init_subgraph_index
CallOptions subgraph:u32
CastOptions in_data_type:i8 out_data_type:i8
ConcatEmbeddingsOptions num_channels num_columns_per_channel:i32[] embedding_dim_per_channel:i32[]
ConcatenationOptions axis fused_activation_function:i8
Conv2DOptions padding:i8 stride_w stride_h fused_activation_function:i8 dilation_w_factor=1 dilation_h_factor=1
    quantized_bias_type:i8
Conv3DOptions padding:i8 stride_d stride_w stride_h fused_activation_function:i8 dilation_d_factor=1 dilation_w_factor=1
    dilation_h_factor=1
CumsumOptions exclusive:bool reverse:bool
DepthToSpaceOptions block_size
DepthwiseConv2DOptions padding:i8 stride_w stride_h depth_multiplier fused_activation_function:i8 dilation_w_factor=1
    dilation_h_factor=1
DivOptions fused_activation_function:i8
EmbeddingLookupSparseOptions combiner:i8
FakeQuantOptions min:f32 max:f32 num_bits narrow_range:bool
FullyConnectedOptions fused_activation_function:i8 weights_format:i8 keep_num_dims:bool asymmetric_quantize_inputs:bool
    quantized_bias_type:i8 quant_spec:u8[]
GatherOptions axis batch_dims
GeluOptions approximate:bool
HashtableOptions table_id key_dtype:i8 value_dtype:i8
IfOptions then_subgraph_index else_subgraph_index
L2NormOptions fused_activation_function:i8
LeakyReluOptions alpha:f32
LocalResponseNormalizationOptions radius bias:f32 alpha:f32 beta:f32
LSHProjectionOptions type:i8
LSTMOptions fused_activation_function:i8 cell_clip:f32 proj_clip:f32 kernel_type:i8 asymmetric_quantize_inputs:bool
MirrorPadOptions mode:i8
MulOptions fused_activation_function:i8
OneHotOptions axis
PackOptions values_count axis
Pool2DOptions padding:i8 stride_w stride_h filter_width filter_height fused_activation_function:i8
RandomOptions seed:i64 seed2:i64
ReducerOptions keep_dims:bool
ReduceWindowOptions reduce_function
ReshapeOptions new_shape:i32[]
ResizeBilinearOptions new_height new_width align_corners:bool half_pixel_centers:bool
ResizeNearestNeighborOptions align_corners:bool half_pixel_centers:bool
ReverseSequenceOptions seq_dim batch_dim
RNNOptions fused_activation_function:i8 asymmetric_quantize_inputs:bool
SequenceRNNOptions time_major:bool fused_activation_function:i8 asymmetric_quantize_inputs:bool
ShapeOptions out_type:i8
SkipGramOptions ngram_size max_skip_size include_all_ngrams:bool
SoftmaxOptions beta:f32
SpaceToDepthOptions block_size
SparseToDenseOptions validate_indices:bool
SplitOptions num_splits
SplitVOptions num_splits
SqueezeOptions squeeze_dims:i32[]
StridedSliceOptions begin_mask end_mask ellipsis_mask new_axis_mask shrink_axis_mask offset:bool
SubOptions fused_activation_function:i8 pot_scale_int16:bool=1
SVDFOptions rank fused_activation_function:i8 asymmetric_quantize_inputs:bool
TransposeConvOptions padding:i8 stride_w stride_h fused_activation_function:i8 quantized_bias_type:i8
UnidirectionalSequenceLSTMOptions fused_activation_function:i8 cell_clip:f32 proj_clip:f32 time_major:bool
    asymmetric_quantize_inputs:bool diagonal_recurrent_tensors:bool
UniqueOptions idx_out_type:i8=2
UnpackOptions num axis
UnsortedSegmentProdOptions num_segments
VarHandleOptions container:string shared_name:string
WhileOptions cond_subgraph_index body_subgraph_index

StablehloBroadcastInDimOptions broadcast_dimensions:i64[]
StablehloCaseOptions branch_subgraph_indices:i32[]
StablehloCompareOptions comparison_direction:u32 compare_type:u32
StableHLOCompositeOptions name:string decomposition_subgraph_index composite_attributes:u8[]
    composite_attributes_format:i8 version
StablehloConcatenateOptions dimension:i64
StablehloConvolutionOptions window_strides:i64[] padding:i64[] lhs_dilation:i64[] rhs_dilation:i64[]
    window_reversal:bool[] input_batch_dimension:i64 input_feature_dimension:i64 input_spatial_dimensions:i64[]
    kernel_input_feature_dimension:i64 kernel_output_feature_dimension:i64 kernel_spatial_dimensions:i64[]
    output_batch_dimension:i64 output_feature_dimension:i64 output_spatial_dimensions:i64[] feature_group_count:i64
    batch_group_count:i64 precision_config:u32[]
StablehloCustomCallOptions call_target_name:string has_side_effect:bool backend_config:string api_version
    called_computations:i32[] custom_attributes:u8[]
StablehloDotGeneralOptions lhs_batching_dimensions:i64[] rhs_batching_dimensions:i64[] lhs_contracting_dimensions:i64[]
    rhs_contracting_dimensions:i64[] precision_config:u32[]
StablehloDynamicSliceOptions slice_sizes:i64[]
StablehloGatherOptions offset_dims:i64[] collapsed_slice_dims:i64[] start_index_map:i64[] index_vector_dim:i64
    slice_sizes:i64[] indices_are_sorted:bool
StablehloIotaOptions iota_dimension:i64
StablehloPadOptions edge_padding_low:i64[] edge_padding_high:i64[] interior_padding:i64[]
StablehloReduceOptions dimensions:i64[] body_subgraph_index
StablehloReduceWindowOptions window_dimensions:i64[] window_strides:i64[] base_dilations:i64[] window_dilations:i64[]
    padding:i64[] body_subgraph_index
StablehloRngBitGeneratorOptions algorithm:i8
StablehloScatterOptions indices_are_sorted:bool update_window_dims:i64[] inserted_window_dims:i64[]
    scatter_dims_to_operand_dims:i64[] index_vector_dim:i64 unique_indices:bool update_computation_subgraph_index
StablehloSliceOptions start_indices:i64[] limit_indices:i64[] strides:i64[]
StablehloSortOptions dimension:i64 is_stable:bool comparator_subgraph_index
StablehloTransposeOptions permutation:i64[]
StablehloWhileOptions cond_subgraph_index body_subgraph_index
"""

# The members of enums and unions. `n:` says which number comes next.
MEMBERS = """
TensorType
    0: float32 float16 int32 uint8 int64 string bool int16 complex64 int8 float64 complex128 uint64 resource variant
    15: uint32 uint16 int4 bfloat16 int2 uint4 float8e4m3fn float8e5m2
BuiltinOperator
    0: ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
    9: FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION
    16: LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH
    29: CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
    37: BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
    46: BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM
    56: ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE
    69: TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK
    84: LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL
    95: FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL
    105: REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND
    117: HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM
    126: BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL
    135: COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE
    143: READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU
    151: DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2
    157: UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE
    165: STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE STABLEHLO_CLAMP STABLEHLO_CONCATENATE
    170: STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE
    175: STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL STABLEHLO_FLOOR STABLEHLO_LOG
    181: STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER STABLEHLO_RSQRT
    187: STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE STABLEHLO_CONVERT
    193: STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA STABLEHLO_DOT_GENERAL
    198: STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE DILATE
    204: STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT
    209: STABLEHLO_CASE
QuantizationDetails
    1: CustomQuantization BlockwiseQuantization MultiAxisQuantization
SparseIndexVector
    1: Int32Vector Uint16Vector Uint8Vector
BuiltinOptions
    1: Conv2DOptions DepthwiseConv2DOptions ConcatEmbeddingsOptions LSHProjectionOptions Pool2DOptions SVDFOptions
    7: RNNOptions FullyConnectedOptions SoftmaxOptions ConcatenationOptions AddOptions L2NormOptions
    13: LocalResponseNormalizationOptions LSTMOptions ResizeBilinearOptions CallOptions ReshapeOptions SkipGramOptions
    19: SpaceToDepthOptions EmbeddingLookupSparseOptions MulOptions PadOptions GatherOptions BatchToSpaceNDOptions
    25: SpaceToBatchNDOptions TransposeOptions ReducerOptions SubOptions DivOptions SqueezeOptions SequenceRNNOptions
    32: StridedSliceOptions ExpOptions TopKV2Options SplitOptions LogSoftmaxOptions CastOptions DequantizeOptions
    39: MaximumMinimumOptions ArgMaxOptions LessOptions NegOptions PadV2Options GreaterOptions GreaterEqualOptions
    46: LessEqualOptions SelectOptions SliceOptions TransposeConvOptions SparseToDenseOptions TileOptions
    52: ExpandDimsOptions EqualOptions NotEqualOptions ShapeOptions PowOptions ArgMinOptions FakeQuantOptions
    59: PackOptions LogicalOrOptions OneHotOptions LogicalAndOptions LogicalNotOptions UnpackOptions FloorDivOptions
    66: SquareOptions ZerosLikeOptions FillOptions BidirectionalSequenceLSTMOptions BidirectionalSequenceRNNOptions
    71: UnidirectionalSequenceLSTMOptions FloorModOptions RangeOptions ResizeNearestNeighborOptions LeakyReluOptions
    76: SquaredDifferenceOptions MirrorPadOptions AbsOptions SplitVOptions UniqueOptions ReverseV2Options AddNOptions
    83: GatherNdOptions CosOptions WhereOptions RankOptions ReverseSequenceOptions MatrixDiagOptions QuantizeOptions
    90: MatrixSetDiagOptions HardSwishOptions IfOptions WhileOptions DepthToSpaceOptions NonMaxSuppressionV4Options
    96: NonMaxSuppressionV5Options ScatterNdOptions SelectV2Options DensifyOptions SegmentSumOptions BatchMatMulOptions
    102: CumsumOptions CallOnceOptions BroadcastToOptions Rfft2dOptions Conv3DOptions HashtableOptions
    108: HashtableFindOptions HashtableImportOptions HashtableSizeOptions VarHandleOptions ReadVariableOptions
    113: AssignVariableOptions RandomOptions BucketizeOptions GeluOptions DynamicUpdateSliceOptions
    118: UnsortedSegmentProdOptions UnsortedSegmentMaxOptions UnsortedSegmentMinOptions UnsortedSegmentSumOptions
    122: ATan2Options SignOptions BitcastOptions BitwiseXorOptions RightShiftOptions
BuiltinOptions2
    1: StablehloConcatenateOptions StablehloBroadcastInDimOptions StablehloSliceOptions StablehloConvolutionOptions
    5: StablehloCustomCallOptions StablehloReduceOptions StablehloScatterOptions StablehloCompareOptions
    9: StablehloDynamicSliceOptions StablehloPadOptions StablehloIotaOptions StablehloDotGeneralOptions
    13: StablehloReduceWindowOptions StablehloSortOptions StablehloWhileOptions StablehloGatherOptions
    17: StablehloTransposeOptions DilateOptions StablehloRngBitGeneratorOptions ReduceWindowOptions
    21: StableHLOCompositeOptions StablehloShiftLeftOptions StablehloCaseOptions
"""
