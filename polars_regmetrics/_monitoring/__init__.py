"""`monitor`: has the model in service gone wrong, when and where?"""
