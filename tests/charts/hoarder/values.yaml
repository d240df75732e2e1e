# false drops everything that holds data from the render.
data: true
