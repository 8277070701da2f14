"""Read qPCR plates, and convert their wells to copies per sample and target."""
