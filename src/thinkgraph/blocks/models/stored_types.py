"""The types that a model file can contain, with the tags and keys that identify them on disk.

Tags and keys are the file format and never change. Class and attribute names are free to.
A key that is added needs a default in its class, and a new `MODEL_FORMAT`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from thinkgraph.blocks.decisions.predictors import (
    IsotonicCalibration,
    PostprocessedPredictor,
    SigmoidCalibration,
)
from thinkgraph.blocks.learners.base import ConstantPredictor
from thinkgraph.blocks.learners.basis import AdditiveModel, BasisExpansion
from thinkgraph.blocks.learners.bayes import QuadraticPredictor
from thinkgraph.blocks.learners.blend import Blend, BlendMember, InsertedColumns, PredictorChain
from thinkgraph.blocks.learners.boosting import BoostedTrees
from thinkgraph.blocks.learners.column_pairs import ColumnPairs
from thinkgraph.blocks.learners.dense import DenseLayer, DenseLayers
from thinkgraph.blocks.learners.kernel import KernelMachine
from thinkgraph.blocks.learners.neighbours import NeighboursPredictor
from thinkgraph.blocks.learners.trees import TreeEnsemble
from thinkgraph.blocks.transforms.base import DropColumns, KeepColumns, RenameColumns
from thinkgraph.blocks.transforms.clustering.fitted import FittedKMeans, FittedPcaEmbedding
from thinkgraph.blocks.transforms.encoding import (
    CategoryMapping,
    FittedCategoryMapper,
    FittedOneHotEncoder,
)
from thinkgraph.blocks.transforms.matrix import MatrixEncoder
from thinkgraph.blocks.transforms.ngrams import NgramVocabulary
from thinkgraph.blocks.transforms.numeric import FittedImputer, FittedScaler
from thinkgraph.blocks.transforms.projection import FittedPca
from thinkgraph.blocks.transforms.tabular.conversion import DateParts, SetKind
from thinkgraph.blocks.transforms.tabular.formula_transform import Formula
from thinkgraph.blocks.transforms.tfidf import (
    SparseTfidfTransform,
    TfidfTransform,
    Tokenizer,
    Vocabulary,
)


class StoredType(NamedTuple):
    """How instances of one dataclass are written to a model file."""

    tag: str
    python_type: type
    attribute_by_key: Mapping[str, str]
    """Each key in the file, and the attribute that holds its value."""


MODEL_TAG = "Model"
MODEL_ATTRIBUTE_BY_KEY = {
    "learner": "learner",
    "settings": "settings",
    "target": "target",
    "classes": "classes",
    "steps": "steps",
    "matrix": "matrix",
    "predictor": "predictor",
    "rules": "rules",
    "categories": "categories",
    "trivial": "baseline_prediction",
    "training_rows": "training_row_count",
    "seen": "training_row_ids",
    "missing_fractions": "missing_fractions",
    "number_ranges": "number_ranges",
    "positive_class": "positive_class",
    "threshold": "threshold",
}
STORED_TYPES = (
    StoredType(
        "Matrix",
        MatrixEncoder,
        {
            "style": "style",
            "numbers": "numbers",
            "cycles": "date_periods",
            "levels": "levels",
            "single_precision": "single_precision",
            "fill": "fill_values",
            "centre": "offsets",
            "spread": "scales",
            "sparse_scales": "sparse_scales",
            "vocabularies": "vocabularies",
        },
    ),
    StoredType("KeepColumns", KeepColumns, {"names": "names"}),
    StoredType("DropColumns", DropColumns, {"names": "names"}),
    StoredType("RenameColumns", RenameColumns, {"new_names": "new_names"}),
    StoredType("SetKind", SetKind, {"columns": "columns", "rule": "rule"}),
    StoredType("DateParts", DateParts, {"made": "source_and_part_by_output"}),
    StoredType(
        "Formula",
        Formula,
        {"column": "column", "sql": "sql", "aggregates": "aggregates", "lookups": "lookups"},
    ),
    StoredType("FillGaps", FittedImputer, {"values": "values"}),
    StoredType("Rescale", FittedScaler, {"centre_and_spread": "offset_and_scale"}),
    StoredType("OneHot", FittedOneHotEncoder, {"marks": "indicator_names"}),
    StoredType("Recode", FittedCategoryMapper, {"made": "mappings"}),
    StoredType(
        "Recoding", CategoryMapping, {"source": "source", "levels": "levels", "numbers": "values"}
    ),
    StoredType("Project", FittedPca, {"matrix": "matrix", "layer": "layer", "names": "names"}),
    StoredType("WeighWords", TfidfTransform, {"vocabularies": "vocabularies"}),
    StoredType("Tokenize", Tokenizer, {"names": "names"}),
    StoredType(
        "Ngrams",
        NgramVocabulary,
        {"words": "words", "characters": "characters", "idf": "idf", "norm": "norm"},
    ),
    StoredType("SparseTfidf", SparseTfidfTransform, {"vocabularies": "vocabularies"}),
    StoredType(
        "Vocabulary", Vocabulary, {"words": "words", "names": "column_names", "rarity": "idf"}
    ),
    StoredType(
        "NearestCentre",
        FittedKMeans,
        {"column": "column", "matrix": "matrix", "centres": "centres"},
    ),
    StoredType(
        "MapAxes", FittedPcaEmbedding, {"matrix": "matrix", "layer": "layer", "names": "names"}
    ),
    StoredType(
        "Postprocessed",
        PostprocessedPredictor,
        {"predictor": "predictor", "output_map": "output_map"},
    ),
    StoredType(
        "SigmoidCalibration",
        SigmoidCalibration,
        {"offset": "offset", "slope": "slope", "biases": "biases"},
    ),
    StoredType("IsotonicCalibration", IsotonicCalibration, {"knots": "knots", "values": "values"}),
    StoredType("Constant", ConstantPredictor, {"answer": "prediction"}),
    StoredType(
        "DenseLayer", DenseLayer, {"weights": "weights", "bias": "bias", "activation": "activation"}
    ),
    StoredType("DenseLayers", DenseLayers, {"layers": "layers"}),
    StoredType(
        "Trees",
        TreeEnsemble,
        {
            "roots": "roots",
            "children": "children",
            "feature": "feature",
            "threshold": "threshold",
            "value": "value",
        },
    ),
    StoredType(
        "BoostedTrees",
        BoostedTrees,
        {
            "text": "text",
            "two_classes": "is_binary",
            "target_offset": "target_offset",
            "target_scale": "target_scale",
        },
    ),
    StoredType(
        "Neighbourhood",
        NeighboursPredictor,
        {
            "points": "points",
            "answers": "targets",
            "weights": "weights",
            "count": "neighbour_count",
        },
    ),
    StoredType(
        "KernelMachine",
        KernelMachine,
        {"vectors": "support_vectors", "gamma": "gamma", "head": "head", "matern": "is_matern"},
    ),
    StoredType("Blend", Blend, {"members": "members"}),
    StoredType(
        "BlendMember",
        BlendMember,
        {"name": "name", "weight": "weight", "loss": "loss", "predictor": "predictor"},
    ),
    StoredType("InsertedColumns", InsertedColumns, {"index": "index", "parts": "parts"}),
    StoredType(
        "ColumnPairs",
        ColumnPairs,
        {"sources": "sources", "shifts": "shifts", "factors": "factors", "log": "is_logarithmic"},
    ),
    StoredType("Additive", AdditiveModel, {"basis": "expansion", "layer": "layer"}),
    StoredType("Chain", PredictorChain, {"stages": "stages"}),
    StoredType(
        "Basis",
        BasisExpansion,
        {
            "sources": "sources",
            "bounds": "bounds",
            "codes": "codes",
            "offsets": "offsets",
            "scales": "scales",
            "word_start": "word_start",
        },
    ),
    StoredType("Quadratic", QuadraticPredictor, {"head": "head"}),
)
STORED_TYPE_BY_TAG = {stored.tag: stored for stored in STORED_TYPES}
STORED_TYPE_BY_CLASS = {stored.python_type: stored for stored in STORED_TYPES}
