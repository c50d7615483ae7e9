description: Which language search queries are written in.
syntax: plain
system:
  - name: language
    content: >-
      Write each query in {{retrieval_language}}. Keep product names, identifiers and error messages
      exactly as the user wrote them.
variables:
  retrieval_language:
    type: str
    default: the language of the question
