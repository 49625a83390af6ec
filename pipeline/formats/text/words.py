"""What the words on a line of a home-made log mean."""

import re
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise

from pipeline.metrics.directions import built_in_direction
from pipeline.metrics.names import Vocabulary, snake_case
from pipeline.reading.splits import SPLIT_WORDS
from pipeline.records import Direction, Split
from pipeline.regexes import Regex


def _meanings(*spellings: dict[str, str]) -> dict[str, str]:
    """Turns meanings with their spellings, between commas, into spellings with their meanings."""
    return {
        word: meaning for part in spellings for meaning, words in part.items() for word in words.split(",")
    }


_SPLITS: dict[str, Split] = {
    **{word: split for word, split in SPLIT_WORDS.items() if word not in ("predict", "cv")},
    **dict.fromkeys(("tra", "trainset", "trains", "trained"), "train"),
    **dict.fromkeys(("validating", "va", "vld", "valset", "validset", "devset", "devel"), "valid"),
    **dict.fromkeys(("evaluating", "evaluate", "evaluated", "evl", "development"), "valid"),
    **dict.fromkeys(("validated", "validat", "valida", "vaild"), "valid"),
    **dict.fromkeys(("tst", "te", "testset", "tested"), "test"),
}
_COUNTERS = {
    **dict.fromkeys(("epoch", "epochs", "ep", "epo", "epoc", "eph", "e", "round", "epoca"), "epoch"),
    **dict.fromkeys(("pass", "cycle", "generation", "gen", "rounds"), "epoch"),
    **dict.fromkeys(
        ("step", "steps", "iter", "iters", "iteration", "iterations", "it", "itr", "ite"), "step"
    ),
    **dict.fromkeys(
        ("update", "updates", "episode", "episodes", "game", "timestep", "timesteps", "s", "i"), "step"
    ),
    "frame": "step",
    **dict.fromkeys(("batch", "batches", "minibatch", "b", "instance"), "batch"),
    **dict.fromkeys(("fold", "seed", "run", "trial", "repeat", "experiment", "exp"), "run"),
}
_AFTER_COUNTERS = ("num", "no", "number", "idx", "id", "index", "count")
_NO_COUNTERS = frozenset(
    ("per", "max", "n", "of", "last", "next", "warmup", "skipped", "every", "each", "time")
)
_FILLER_WORDS = (
    "avg average averaged ave mean the current cur curr is was of on in at for with and after this set data "
    "dataset epoch ep step iter iteration batch finished done end ended completed complete results result "
    "metrics metric summary phase stage now got get model network net output images samples examples per "
    "value rate overall info so far de function mini minibatch reached"
)
_FILLERS = frozenset(_FILLER_WORDS.split())
_UNIT = Regex(r"[mu]?s|sec(ond)?s?|m|min(ute)?s?|h|hours|it|[mg]i?b|db", re.IGNORECASE)
_ECHO = Regex(
    r"\b(best|max|maximum|min(?! ([af]de|t? ?dcf|cllr))|minimum|highest|lowest|"
    r"improv\w*|previous|prev|last(?= acc)|sav(e|ed|ing)(?! dict)|"
    r"decreased|not (in|among|reach\w*)|(\w+er|more|less|worse) than|"
    r"increased|patience|early|earlystopping|final|restor\w+|"
    r"load(ed|ing)?(?! (val|dev|test)\w* (data|set))|reducing|better|exceed|record|copypaste|"
    r"initial|untrained|skipping|keeping|namespace|args|arguments|config|cfg|std|target(?! \w))\b"
)
_SETTING = Regex(r"\b(size|bs|dropout|decay|wd|momentum|hidden|layers|units|dim|depth|width|heads)\b")
_INITIAL = Regex(r"(?<![^\W_])[tvTV](?![^\W_])")
_TIMING = Regex(
    r"\b(times?|eta|elapsed|took|takes|speed|duration|mem|memory|remain\w*|secs?|ms(?!.* err)|ips)\b"
)
_TRANSLATIONS = _meanings(
    {
        "train": "训练",
        "valid": "验证,cur metric",
        "test": "测试",
        "eval": "评估",
        "loss": "损失",
        "avg": "平均",
    },
    {
        "accuracy": "准确率,正确率,精度",
        "lr": "学习率",
        "epoch": "轮",
        "best": "最佳,最好,最优,最高",
        "": "集,上的,值,整体,为,第,个,次",
        "current": "当前",
    },
    {
        "train": "entrenamiento,treino,treinamento,entraînement,обучение,훈련,학습,訓練,学習",
        "valid": "validación,validacion,validação,validacao,валидация,검증,検証,驗證",
        "test": "prueba,teste,тест,테스트,テスト,測試",
        "loss": "pérdida,perdida,perda,perte,verlust,потери,손실,損失",
        "accuracy": "exactitud,acurácia,acuracia,genauigkeit,точность,정확도,準確率",
        "epoch": "época,épocas,époque,epoque,epoche,epoka,epocha,эпоха,에폭,에포크,エポック",
        "best": "mejor,melhor,meilleur,лучшая,최고",
    },
    {
        "train loss": "trl,tloss,tl",
        "val acc": "vacc,vaccuracy",
        "val": "held out,hold out",
        "best acc": "bestacc",
    },
    {"map": "mean average precision map,mean average precision"},
    {"val loss": "tel,vloss,lossv,vl"},
    {"step": "globalstep,iteración,iteração,итерация,迭代"},
)
_TRANSLATED = Regex("|".join(rf"\b{w}\b" if w < "\u3000" else w for w in _TRANSLATIONS))
_GLUED_SPLIT = Regex(
    r"\b((?:train|valid|val|eval|dev|test)(?=\d\b)|(?:loss|acc)(?=train|val|dev|test)"
    r"|(?:train(?:ing)?|valid(?:ation)?|val|eval|dev|test(?:ing)?|tr|va|te)"
    r"(?=loss|acc|[wc]er\b|err|auc|f1|r?mse|mae|dice|m?iou|psnr|ssim|ppl|bleu|score))"
)
# Elsewhere `cv` may number a fold.
_CV = Regex(
    r"\bcv(?= (?:avg |average |mean )?(?:loss|acc|[wcp]er\b|err|batch))|(?:(?<=loss )|(?<=acc ))cv$"
    r"|\b(?:vl|dv)(?= \w)"
)
_BYGONE = (
    r"(?i:(?:after|during|finished|end of) training"
    r"|training (?:done|finished|complete|end)|trained (?=mod|net))"
)
_SHORT_NAMES = _meanings(
    {
        "loss": "cost,ls,l,tot loss",
        "precision": "p,pre,prec,box p",
        "recall": "r,rec",
        "f1": "f,f 1,f 1 score,hmean,fb1",
        "r2": "r 2,r 2 score",
        "lr": "learning",
    },
    {"accuracy": "accurate,top1acc,acctop1,oa"},
    {
        "accuracy": "ac,accs,accu,accur,acc 1,rank 1,rank1",
        "top5 accuracy": "acc 5",
        "error": "merror",
    },
)
# Fillers mean something in these pairs.
_TERM = Regex(
    r"at \d+|ep rew mean|mean (?:io?u|ap|average|abs|squ|dice|rew|ret|rank)\w*|average prec\w*|\w+ rate|\S+"
)
_MISSPELT = ("validation", "evaluation", "training", "accuracy", "precision", "perplexity")
_NAMES = Vocabulary({})


@lru_cache(maxsize=8192)
def words_in(text: str) -> tuple[str, ...]:
    """In lower case and in English."""
    if not any(character.isalnum() for character in text):
        return ()
    spaced = _GLUED_SPLIT.sub(r"\1 ", _CV.sub("val", snake_case(text).replace("_", " ")))
    spaced = "train" if spaced == "learn" else spaced
    words = _TRANSLATED.sub(lambda found: f" {_TRANSLATIONS[found[0]]} ", spaced).split()
    return tuple(map(_corrected, words))


@lru_cache(maxsize=8192)
def _corrected(word: str) -> str:
    """As for `vaildation` or `accuarcy`."""
    meant = (known for known in _MISSPELT if known[:1] == word[:1] and abs(len(known) - len(word)) < 2)
    close = () if word in _SPLITS else get_close_matches(word, meant, 1, 0.86)
    return close[0] if close else word


@lru_cache(maxsize=8192)
def split_in(text: str) -> Split | None:
    """The last split that the text names. `Evaluating the training set` names the training split."""
    outside = re.sub(r"\((?!on ).*?\)|" + _BYGONE, " ", text)
    named = [w for w in words_in(outside) if w in _SPLITS] or [w for w in words_in(text) if w in _SPLITS]
    sets = [word for word in named if not word.startswith("eval")] or named
    if len(sets) > 1 and sets[-1] in ("training", "trained"):
        sets.pop()
    return _SPLITS[sets[-1]] if sets else None


def counter_in(label: str) -> str | None:
    """What a whole number after this label counts: `epoch`, `step`, `batch` or `run`."""
    words = [word for word in words_in(label) if word not in _SPLITS]
    if len(words) > 1 and words[-1] in _AFTER_COUNTERS:
        words.pop()
    if not words or (len(words[-1]) == 1 and len(words) > 1) or re.search(r"(?i)\b(ms|s|sec)/\w+$", label):
        return None
    if len(words) > 1 and words[-2] in _NO_COUNTERS and (words[-2] != "of" or words[0] in ("number", "num")):
        return None
    return None if words[-2:] in (["total", "epochs"], ["num", "epochs"]) else _COUNTERS.get(words[-1])


@lru_cache(maxsize=8192)
def name_in(label: str) -> str:
    """The quantity that a label names, without its split or words that say nothing. It may be empty."""
    # The 1 of `valid_1` numbers the set.
    pairs = pairwise(("", *words_in(re.sub(r"(?<=[@:])\.", "0.", label.replace("'s ", " ")))))
    whole = " ".join(w for before, w in pairs if w not in _SPLITS and not (before in _SPLITS and w.isdigit()))
    if direction_of(whole) and (_FILLERS.isdisjoint(metric_of(whole).split("_")) or label.endswith("PER")):
        return _SHORT_NAMES.get(whole, whole)
    if label.endswith(" %") and re.search(r"\bcorrects?$", whole):
        return "accuracy"
    if "learning rate" in whole:
        return "lr"
    name = " ".join(found[0] for found in _TERM.finditer(whole) if found[0] not in _FILLERS)
    return _SHORT_NAMES.get(name, name)


def metric_of(name: str) -> str:
    return _NAMES.metric_name(name)


@lru_cache(maxsize=8192)
def direction_of(name: str) -> Direction | None:
    return built_in_direction(metric_of(name)) if name else None


def is_loss(name: str) -> bool:
    return "loss" in name and direction_of(name) == "min"


def is_echo(text: str) -> bool:
    """Whether the words introduce a value that was logged before, or a setting."""
    return bool(_ECHO.search(" ".join(words_in(text))))


def spelt_out(labels: list[str]) -> list[str]:
    """`T_loss` and `V_loss` name their splits, if they stand together or beside their twins."""
    initials = {initial.lower() for label in labels for initial in _INITIAL.findall(label)}
    twins = {label[2:] for label in labels if re.match("[vV][_ ]", label)}.intersection(labels)
    splits = {split_in(label) for label in labels}
    trained = {name_in(label) for label in labels if split_in(label) == "train" and "valid" not in splits}
    is_paired = any(re.match(r"[vV][_ -]", label) and name_in(label[2:]) in trained for label in labels)
    if len(initials) < 2 and len(twins) < 2 and not is_paired:
        return labels
    labels = [f"t {label}" if label in twins else label for label in labels]
    return [_INITIAL.sub(lambda c: "train" if c[0] in "tT" else "val", label) for label in labels]


def is_setting(label: str) -> bool:
    return bool(_SETTING.search(" ".join(words_in(label)))) and not direction_of(name_in(label))


def is_timing(label: str) -> bool:
    return bool(_TIMING.search(" ".join(words_in(label))))


def is_unit(word: str) -> bool:
    return bool(_UNIT.fullmatch(word))
