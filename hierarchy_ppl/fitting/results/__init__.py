"""What a fit returns, stores and reports."""
