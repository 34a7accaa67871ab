"""`check`: may this model ship?"""
