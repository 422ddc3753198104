"""Active learning, in the three stages of Malakasiotis (2005).

    audit          stage 1: which labels are likely to be wrong; `arcs` and `noise` are its models
    features       stage 2: which features would help
    selection      stage 3: which words to ask about next, ranked by one of the `strategies`
    simulation     the whole loop, replayed on a labelled corpus
    self_training  pseudo-labels for the words that partial annotation leaves unlabelled
    stopping       when more labels no longer pay

Each works on one layer at a time. They share `corpus` (a corpus and its predictions as arrays) and
`reasons` (the explanations that annotators see).
"""
