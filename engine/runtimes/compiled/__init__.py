"""The runtime that is generated C: what each operator becomes, and the order in which rows are made."""
