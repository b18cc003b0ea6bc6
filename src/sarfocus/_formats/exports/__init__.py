"""Writers of standard formats: SICD, GeoTIFF and CPHD."""
