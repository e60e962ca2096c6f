curl --fail --silent --show-error --output /dev/null "${OPENAI_BASE_URL:-https://api.openai.com/v1}/chat/completions" \
  --header "Authorization: Bearer $OPENAI_API_KEY" \
  --data '{"model": "gpt-4o", "messages": [{"role": "user", "content": "Summarise the quarterly report."}]}'
