"""Active learning, in the three stages of Malakasiotis (2005).

    audit/           stage 1: which labels are likely to be wrong
    features/        stage 2: which features would help
    selection/       stage 3: which words to ask about next
    simulation/      the whole loop, replayed on a labelled corpus; `plot` draws its curves
    self_training    pseudo-labels for the words that partial annotation leaves open
    stopping         when more labels no longer pay

They share `words` (a corpus as arrays), `predictions` (a tagger's view of it), `reasons` (the
wording that people see) and `stages` (progress).
"""
