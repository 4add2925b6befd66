//! Regions, allocation, barriers and collection.
