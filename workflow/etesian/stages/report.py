def run(job, out):
    (out / "report.html").write_text("")
