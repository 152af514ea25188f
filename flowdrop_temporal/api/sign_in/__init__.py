"""Sign-in through a company's OpenID Connect provider. Imported only if one is set."""
