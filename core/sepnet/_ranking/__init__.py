"""Methods compared on several criteria: a partial order per problem, and its ufg depth.

    table -> results -> dominance -> posets -> search, then sampling -> depth -> document

The method is that of Rodemann and Blocher, "Partial Rankings of Optimizers".
"""
