"""From ensemble forecasts to the chances of patterns and events, and how well those come true."""
