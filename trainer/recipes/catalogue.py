"""Every recipe that an ensemble file may name, beside the four core members."""

from moodwire.trainer.recipes.deep import CnnSvm, DeepCnn, DeepLstm, KimCnn
from moodwire.trainer.recipes.margins import Maxent, Svm, Word2vecMaxent, Word2vecSvm
from moodwire.trainer.recipes.mlp import Mlp
from moodwire.trainer.recipes.naive_bayes import NaiveBayes
from moodwire.trainer.recipes.recipe import Recipe
from moodwire.trainer.recipes.trees import DecisionTree, RandomForest, Xgboost
from moodwire.trainer.recipes.word_counts import WordCounts

RECIPES: dict[str, type[Recipe]] = {
    "word-counts": WordCounts,
    "naive-bayes": NaiveBayes,
    "maxent": Maxent,
    "svm": Svm,
    "decision-tree": DecisionTree,
    "random-forest": RandomForest,
    "xgboost": Xgboost,
    "mlp": Mlp,
    "word2vec-maxent": Word2vecMaxent,
    "word2vec-svm": Word2vecSvm,
    "kim-cnn": KimCnn,
    "deep-cnn": DeepCnn,
    "deep-lstm": DeepLstm,
    "cnn-svm": CnnSvm,
}
