"""The tables and figures of Hawasly, Dalvi and Durrani, from any grid."""
