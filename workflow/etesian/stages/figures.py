def run(job, out):
    (out / "figures.json").write_text("[]")
