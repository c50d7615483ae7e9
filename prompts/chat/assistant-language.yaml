description: Which language answers are written in.
syntax: plain
system:
  - name: language
    content: >-
      Write your answers in {{language}}, whatever the language of your sources. Keep names, code and
      direct quotations as they are.
variables:
  language:
    type: str
    default: the language of the user's latest message
