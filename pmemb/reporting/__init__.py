"""Results as a page or a workbook, to hand to someone who does not run pmemb."""
