from agents import Agent, Runner

print(Runner.run_sync(Agent(name="Assistant"), "Summarise the quarterly report.").final_output)
