"""The pieces that no rule cuts: runs of letters or digits, addresses, emoji and marks."""

import re

import regex

from geiton.text.tokenizer.unspaced import UNSPACED

SEPARATORS = r"\s\x00-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff"
CHUNK = re.compile(f"[^{SEPARATORS}]+")
"""A stretch of text without spaces."""

ATOM = regex.compile(
    rf"""(?V1x)
    (?P<word>
        (?i:https?://|ftp://|www\.) [^<>"«»“”]* [^<>"«»“”.,;:!?)\]'’…·\u037e\u0387]
      | \w [\w.+\-]{{0,63}} @ \w [\w\-]{{0,63}} (?:\.\w[\w\-]{{0,63}}){{0,8}}
      | [[\p{{L}}\p{{N}}]--[\u02bc{UNSPACED}]]
        [[\p{{L}}\p{{N}}\p{{M}}_\u00ad\u200c\u200d\u2060]--[\u02bc{UNSPACED}]]*
    )
    | (?P<unspaced> [[{UNSPACED}]&&\p{{L}}] [[{UNSPACED}]&&[\p{{L}}\p{{M}}]]* )
    | ^[:;=]-?[()DPp]$ | [:;]-[()] | \.{{2,200}} | [!?]{{2,200}}
    | (?P<repeated>[\-=*_~+<>$\#/\\;—]) (?P=repeated){{1,199}}
    | \p{{RI}}{{2}} | . [\p{{M}}\p{{EMod}}\U000e0020-\U000e007f]*
      (?: \u200d \p{{So}} [\p{{M}}\p{{EMod}}]* ){{0,8}}
    """
)
