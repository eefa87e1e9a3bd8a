# Writes a made-up table: 600 parcels, each with a price that depends on its weight and zone.
BEGIN {
    print "weight,zone,price"
    for (i = 0; i < 600; i++) {
        weight = 1 + i * 37 % 200 / 10
        print weight "," (i % 3 ? "near" : "far") "," 4 + weight * (i % 3 ? 0.5 : 1.5)
    }
}
