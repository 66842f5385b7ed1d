"""Each node's figures, and the page that shows them."""

writes("figures", "figures.json")
declare(plan.report, [report(f"{plan.folder}/report.html", category="Etesian"), *plan.report.files("summary.txt")])
