dependencies:
- -r requirements.txt
python: 3.11.7
