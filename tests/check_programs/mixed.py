"""A LlamaIndex LLM beside a plain OpenAI embedder."""

from llama_index.llms.openai import OpenAI as LlamaOpenAI
from openai import OpenAI

answer = LlamaOpenAI(model="gpt-4o-mini").complete("Summarise the quarterly report.")
OpenAI().embeddings.create(model="text-embedding-3-small", input="The quarterly report, in full.")
